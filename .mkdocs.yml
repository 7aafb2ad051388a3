# Read the manual with: mkdocs serve -f .mkdocs.yml
site_name: fvax
site_description: Name the directions of a latent space.
site_dir: .site
strict: true
use_directory_urls: false
exclude_docs: "*.py*"
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Which function do I need?: index.md
  - Worked studies:
      - A model's layers and dictionaries: guide-models.md
      - Single cells with donors: guide-cells.md
      - An encoding model: guide-encoding.md
  - Guide:
      - Inputs: inputs.md
      - Reading a budget: budget.md
      - Directions and vectors: directions.md
      - Labels: labels.md
      - Dependent rows: units.md
      - Tests and subjects: inference.md
      - Feature banks: features.md
      - The capacity ladder: ladder.md
      - Ceilings: ceilings.md
      - Ordered contributions: contributions.md
      - Figures: figures.md
      - The explorer: explorer.md
      - The table interface: tables.md
      - Clusters: clusters.md
  - Reference:
      - Variables: variables.md
      - API: api.md
      - Methods: methods.md
      - Limits: limits.md
      - Performance: performance.md
      - Architecture: architecture.md
      - Changelog: changelog.md

theme:
  name: readthedocs
  highlightjs: false
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., widgets]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            line_length: 80
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
