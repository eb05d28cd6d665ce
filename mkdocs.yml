site_name: l2d
site_description: Learning to defer
use_directory_urls: false

nav:
  - Start: index.md
  - Overview and limits: overview.md
  - I have a new loss:
      - Write it as a plugin: plugins.md
      - Check it: check.md
      - Benchmark it: bench.md
      - Leaderboard: leaderboard.md
      - The field's losses: losses.md
      - Training and sweeps: sweeps.md
      - Comparing runs: compare.md
      - A study: study.md
      - Vision: vision.md
      - Your own loop: python.md
  - I have a review log:
      - From a log to a queue: guide.md
      - Little or no truth: truths.md
      - Tables: tables.md
      - Other tools' exports: exports.md
      - The forecast: forecast.md
      - Learners: learners.md
  - I run a queue:
      - Rules and terms: rules.md
      - Serving: serving.md
      - A working day: working-day.md
      - Monitoring: monitoring.md
      - Export to ONNX: export.md
  - I route between language models:
      - Routing and cascades: language-models.md
  - Reference:
      - Commands, settings and parts: reference.md
      - Python API: api.md
      - Data sets: datasets.md
      - Example files: example/index.md
      - Results: results.md
      - Speed: speed.md
      - Architecture: architecture.md
      - Changes: changelog.md

# It adds overview.md, changelog.md and example/index.md.
hooks:
  - docs/site_hook.py

exclude_docs: |
  /*.py
  __pycache__/
  /example-plugin/
  /example/generate.py
  /example/language_models.py

# With --strict, a warning fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme would load its fonts from another host.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - toc.follow

extra_css:
  - site.css

plugins:
  - search:
      # So that `Router` finds `l2d.Router`, and `lova` finds `lova:alpha=1`.
      separator: '[\s\-.,:;=/()\[\]"]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
