"""Track finding by helix unraveling."""
