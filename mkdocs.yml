site_name: qmc_qiskit
theme:
  name: material
  font: false
nav:
  - index.md
  - getting-started.md
  - classifier.md
  - observables.md
  - command-line.md
  - backends.md
  - noise.md
  - wide.md
  - ibm.md
  - copies.md
  - shots.md
  - diagnostics.md
  - interop.md
  - studies.md
  - paper.md
  - performance.md
  - limits.md
  - architecture.md
  - api.md
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            heading_level: 3
