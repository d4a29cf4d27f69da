site_name: unhelix
site_dir: build/manual
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
nav:
  - index.md
  - Tutorial: tutorial.md
  - Installing: install.md
  - Worked examples:
      - own-hits.md
      - trigger-region.md
      - b-plus.md
  - Your own files:
      - find.md
      - formats.md
      - detectors.md
  - Simulation and ACTS:
      - run.md
      - simulation.md
      - acts.md
      - cpp.md
  - Methods:
      - seeding.md
      - fit.md
      - unraveling.md
      - vertexing.md
      - sensor.md
      - pid.md
      - filter.md
      - radio.md
  - Production:
      - batch.md
      - compare.md
  - Look-up:
      - measurements.md
      - benchmarks.md
      - reference.md
      - glossary.md
      - references.md
  - Development:
      - contributing.md
      - architecture.md
      - changing-the-finder.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            extensions: [scripts/reference.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_toc_entry: false
            show_source: false
