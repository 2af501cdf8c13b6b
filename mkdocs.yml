site_name: acjax
site_description: Where the sound sources around a microphone array are, and how loud
use_directory_urls: false  # so that the built site also opens from disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false  # the default fetches one from another site
  features: [content.code.copy, navigation.footer, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            heading_level: 2
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true  # they hold the shapes
            show_source: false

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Gallery: gallery.md
      - Coming from Acoular: from-acoular.md
  - Jobs:
      - The report: report.md
      - The viewer: viewer.md
      - Wind tunnels: wind-tunnels.md
      - Campaigns: campaigns.md
      - Moving sources: moving-sources.md
      - Sources over time: real-time.md
      - Clicks, knocks and rattles: events.md
      - Listening: listening.md
      - Calibrating an array: calibration.md
      - Simulating recordings: simulation.md
  - Reference:
      - The command: command.md
      - File formats: formats.md
      - Levels and coordinates: levels.md
      - Where to look: search-spaces.md
      - Propagation: propagation.md
      - Glossary: glossary.md
      - Bibliography: bibliography.md
  - Methods:
      - Choosing a method: methods.md
      - The default method's model: model.md
      - Methods that make a map: map-methods.md
      - Accuracy: accuracy.md
      - Benchmarks: benchmarks.md
  - Python:
      - The library: api.md
      - Spectra and classical maps: beamforming.md
      - API reference:
          - acjax: reference/acjax.md
          - acjax.io: reference/io.md
          - acjax.geometry: reference/geometry.md
          - acjax.simulate: reference/simulate.md
          - acjax.report: reference/report.md
          - acjax.plot: reference/plot.md
          - acjax.campaign: reference/campaign.md
          - acjax.metrics: reference/metrics.md
          - acjax.models: reference/models.md
          - acjax.training: reference/training.md
  - Networks:
      - Training: training.md
      - Xu et al.: xu.md
      - Castellini et al.: castellini.md
      - Several devices: scaling.md
  - Contributing: contributing.md
