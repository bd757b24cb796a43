test: python3 -m unittest -v
env: {PYTHONDONTWRITEBYTECODE: "1", PORTAL_DATA: /tmp/portal}
app:
  seed: python3 seed.py
  start: python3 server.py
  headers: {Cookie: "session=seeded-{user}"}
  private: ['SIGNING-KEY-\w+', 'ACCOUNT-(?P<user>[a-z]+\d*)-\d+']
  staff: [backoffice]
