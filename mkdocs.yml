site_name: bayesirt
site_description: Fast Bayesian item response theory on PyMC and ArviZ
# Pages link to each other's files, so that the built manual can be read from a folder, offline.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The docstrings describe only the parameters that need it, and several on one line.
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Start: index.md
  - How to:
      - Read data: data.md
      - Choose a model: models.md
      - Fit it: fitting.md
      - Get results and scores: results.md
      - Choose a metric: metrics.md
      - Analyse a survey: surveys.md
      - Fit several dimensions: dimensions.md
      - Check a model: checking.md
      - Use empirical Bayes methods: empirical-bayes.md
      - Plot: plots.md
      - Use the command line: command-line.md
  - Look up:
      - API reference: reference.md
      - From mirt, TAM or DScoring: from-other-software.md
      - Limits: limits.md
  - Background:
      - The paper, reproduced: paper.md
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Architecture: architecture.md
