// recipe.ts REPO COMMIT: tests one commit of an npm project in a sandbox, over REST.
// REPO is an https URL. CORDON_URL and CORDON_API_KEY name the service.
// Run it with `node` from 22.18 on, and before that with `npx tsx`.
import { randomUUID } from "node:crypto";

type Sandbox = { id: string; status: string };
type Result = { exit_code: number; stdout: string; stderr: string };
type Locked = { name?: string; version: string; dependencies?: object; devDependencies?: object };
type Facts = { licenses: string[]; advisories: string[]; deprecated: boolean };

const FETCH = 'git init -q && git fetch -q --depth 1 -- "$REPO" "$COMMIT" && git checkout -q --detach "$COMMIT"';
// Searches every writable mount for its input, which it first writes to a file as the control.
const SEARCH = `rm -f control && cat >control &&
find $(awk '$4 ~ /^rw/ && $3 !~ /proc|sysfs|cgroup|devpts/ {print $2}' /proc/mounts) \\
  -xdev -type f -exec grep -lFf control {} + 2>&1 | sort -u && rm control`;
const CANARY = `canary-${randomUUID()}`;
// Node's fetch gives up on an answer after five minutes.
const timeout_ms = 290_000;

async function api<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = { Authorization: `Bearer ${process.env.CORDON_API_KEY}` };
  const response = await fetch(process.env.CORDON_URL + path, { method, headers, body: JSON.stringify(body) });
  const answer = await response.text();
  if (answer.includes(CANARY)) throw new Error(`the canary is in the answer to ${method} ${path}`);
  if (!response.ok) throw new Error(`${method} ${path}: ${answer}`);
  return JSON.parse(answer) as T;
}

async function run(box: string, cmd: string, fields: object = {}): Promise<string> {
  const result = await api<Result>("POST", `${box}/exec`, { cmd, timeout_ms, ...fields });
  if (result.exit_code !== 0) throw new Error(`failed: ${cmd}\n${JSON.stringify(result.stderr)}`);
  return result.stdout.trim();
}

async function test(box: string, REPO: string, COMMIT: string): Promise<number> {
  // The canary travels as a credential would, in this one command's variables.
  const header = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "http.extraHeader", GIT_CONFIG_VALUE_0: `X-Canary: ${CANARY}` };
  await run(box, FETCH, { env: { REPO, COMMIT, ...header } });
  console.log("fetched  ", await run(box, "git rev-parse HEAD"));

  await api("POST", `${box}/egress`, { mode: "allowlist", allow: ["@npm"] });
  await run(box, "npm ci --ignore-scripts --no-audit --no-fund");
  console.log("installed with scripts off");
  await run(box, '! git ls-remote -- "$REPO"', { env: { REPO } });
  const { items } = await api<{ items: { host: string; allowed: boolean }[] }>("GET", `${box}/requests`);
  console.log("refused  ", ...items.filter((request) => !request.allowed).map((request) => request.host));

  await api("POST", `${box}/egress`, { mode: "deny" });
  const proof = await api<{ state: string }>("POST", `${box}/egress/verify`);
  if (proof.state !== "filtered") throw new Error("egress is not filtered");
  const { exit_code } = await api<Result>("POST", `${box}/exec`, { cmd: "npm test", timeout_ms });
  console.log(`tests     exit code ${exit_code}`);

  await run(box, "git config --list && env"); // api looks for the canary in every answer.
  const found = await run(box, SEARCH, { user: "root", stdin: CANARY });
  if (found !== "/workspace/control") throw new Error(`the search for the canary found ${JSON.stringify(found)}, and not its control alone`);
  console.log("canary    in no git config, file, later environment or answer");
  return exit_code;
}

async function lookUp(box: string): Promise<Facts[]> {
  const { packages } = await api<{ packages: Record<string, Locked> }>("GET", `${box}/files?path=package-lock.json`);
  const all: Facts[] = [];
  for (const folder of Object.keys({ ...packages[""].dependencies, ...packages[""].devDependencies })) {
    const { name = folder, version } = packages[`node_modules/${folder}`];
    const action = { ref: "io.b3os/deps-dev/get-version@1", input: { system: "npm", name, version } };
    const facts = { name, version, ...(await api<{ output: Facts }>("POST", "/v1/actions/call", action)).output };
    console.log("package  ", JSON.stringify(facts));
    all.push(facts);
  }
  return all;
}

async function main(repo?: string, commit?: string): Promise<void> {
  if (!repo || !commit) throw new Error("give an https URL and a commit");
  const egress = { mode: "allowlist", allow: [new URL(repo).host, "@npm"], lock: true };
  const box = `/v1/sandboxes/${(await api<Sandbox>("POST", "/v1/sandboxes", { timeout_s: 1800, egress })).id}`;
  try {
    const code = await test(box, repo, commit);
    // The model gets facts, and none of the project's output.
    const messages = [
      { role: "system", content: "Sum these facts up for a maintainer, in three sentences." },
      { role: "user", content: JSON.stringify({ tests_exit_code: code, packages: await lookUp(box) }) },
    ];
    type Completion = { choices: { message: { content: string } }[] };
    const { choices } = await api<Completion>("POST", "/v1/infer/chat/completions", { model: "b3os/default", messages });
    console.log("note     ", JSON.stringify(choices[0].message.content));
    process.exitCode = code === 0 ? 0 : 1;
  } finally {
    console.log("sandbox  ", (await api<Sandbox>("DELETE", box)).status);
  }
}

main(process.argv[2], process.argv[3]).catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
