"""An agent's usual job, with E2B's Python SDK. docs/e2b.md has the variables that the SDK needs.

python agent.py HOST:PORT

HOST:PORT is a TLS server, which gets API_TOKEN although the sandbox cannot read that.
"""

import os
import sys
import urllib.request

from e2b import Sandbox, Template, wait_for_url

api = sys.argv[1]
template = (
    Template()
    .from_base_image()
    .run_cmd("mkdir site && echo '<h1>Built once</h1>' > site/index.html")
    .set_start_cmd("python3 -m http.server -d site 8000", wait_for_url("http://localhost:8000"))
)
Template.build(template, "site")

header = {"Authorization": "Bearer " + os.environ["API_TOKEN"]}
sandbox = Sandbox.create("site", network={"allow_out": [api], "deny_out": ["0.0.0.0/0"], "rules": {api: [{"transform": {"headers": header}}]}})
try:
    print(sandbox.commands.run(f"curl -fsS https://{api}/").stdout)
    sandbox.pause()
    sandbox.connect()
    print(sandbox.commands.run(f"curl -fsS https://{api}/").stdout)

    # With a wildcard name for the service, this is http://{sandbox.get_host(8000)}/.
    headers = {"Host": sandbox.get_host(8000), "E2b-Traffic-Access-Token": sandbox.traffic_access_token or ""}
    with urllib.request.urlopen(urllib.request.Request(os.environ["E2B_API_URL"], headers=headers)) as page:
        print(page.read().decode())
finally:
    sandbox.kill()
