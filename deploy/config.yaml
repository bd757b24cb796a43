# Settings for the Compose file and the Kubernetes manifests. docs/fleet.md has the rest.
forges:
  work:
    kind: gitlab
    url: https://git.example.com
    token: {env: FORGE_TOKEN}
    webhook_secret: {env: WEBHOOK_SECRET}
# The dashboard, through the published port or `kubectl port-forward`. Its token is in a file that the log names.
dashboard: {url: "http://localhost:8420"}
fleet:
  database: {env: DATABASE_URL}
  artifacts: {url: https://s3.example.com/caulk}
  listen: 0.0.0.0:8420
  registries: [{host: registry.example.com}]
  organisations: [git.example.com/acme]
