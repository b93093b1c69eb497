site_name: tailsafe
theme:
  font: false
nav:
  - index.md
  - Guides:
      - guides/mean.md
      - guides/watch.md
      - guides/ab-test.md
      - guides/regression.md
      - guides/pricing.md
      - guides/any-estimator.md
      - guides/warehouse.md
      - guides/large-data.md
  - coming-from.md
  - files.md
  - guarantees.md
  - methods.md
  - proofs.md
  - sources.md
  - benchmarks.md
  - tuning.md
  - reference.md
  - architecture.md
  - changelog.md
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            inherited_members: true
            filters: ["!^_", "!^(KIND|excused|settings|summaries|to_json|from_json)$"]
            show_root_heading: true
            show_source: false
            docstring_options:
              warn_unknown_params: false
