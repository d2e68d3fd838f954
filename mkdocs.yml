site_name: LangGOAP
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [packages/*/src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - Home: index.md
  - tutorial.md
  - concepts.md
  - guarantees.md
  - Recipes:
      - All recipes: recipes/index.md
      - recipes/nested-field.md
      - recipes/business-rule.md
      - recipes/several-orders.md
      - recipes/each-hit.md
      - recipes/review-loop.md
      - recipes/retry.md
      - recipes/poll.md
      - recipes/wait.md
      - recipes/roll-back.md
      - recipes/pay-once.md
      - recipes/daily-budget.md
      - recipes/own-policy.md
      - recipes/opentelemetry.md
  - Describe:
      - goals.md
      - tools.md
      - results.md
      - conditions.md
      - subgoals.md
      - stale-results.md
      - checking.md
  - Run:
      - running.md
      - retries.md
      - budgets.md
      - approval.md
      - side-effects.md
      - checkpoints.md
      - secrets.md
      - recovery.md
      - tracing.md
  - Plan:
      - planning.md
      - scheduling.md
      - strategies.md
      - constraint-builder.md
      - pictures.md
  - Connect:
      - requests.md
      - agents.md
      - middleware.md
      - cli.md
      - deployment.md
  - Benchmarks:
      - benchmarks/planning.md
      - benchmarks/scheduling.md
      - benchmarks/runtime.md
      - benchmarks/lists.md
      - benchmarks/durable.md
      - benchmarks/storage.md
      - benchmarks/strategies.md
      - benchmarks/plugins.md
      - benchmarks/nestful.md
      - benchmarks/middleware.md
      - benchmarks/airline.md
      - benchmarks/requests.md
      - benchmarks/cli.md
      - benchmarks/journal.md
  - reference.md
  - architecture.md
