site_name: napari-textureflow
strict: true
use_directory_urls: false
hooks: [scripts/mkdocs_hooks.py]
watch: [README.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # A pydantic model has no signature to read. tests/core/test_docstrings.py checks these.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false

nav:
  - Start: index.md
  - Guides:
      - guides/cells.md
      - guides/conditions.md
      - guides/patch.md
      - guides/flatten.md
      - guides/defects.md
      - guides/volume.md
      - guides/mend.md
      - guides/orientationj.md
  - Look up:
      - api.md
      - napari.md
      - pictures.md
      - command-line.md
      - files.md
      - large-images.md
  - Reference:
      - reference/api.md
      - reference/settings.md
      - reference/commands.md
      - reference/columns.md
  - Methods and benchmarks:
      - fibres.md
      - patch.md
      - relaxation.md
      - analysis.md
      - studies.md
      - surfaces.md
      - volumes.md
      - performance.md
  - Contributing:
      - architecture.md
