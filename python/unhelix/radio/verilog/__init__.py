"""The trigger as self-contained Verilog that takes one sample in every clock."""
