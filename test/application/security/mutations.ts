/** Valid requests, and seeded ways to spoil them. `FUZZ_SCALE=20` makes a longer run. */
import { message } from "../../support/rpc.ts"
import { requestsAbout } from "./support.ts"

export const times = (count) => Array.from({ length: count * Number(process.env.FUZZ_SCALE ?? 1) }).keys()

const parts = [
  { text: "é漢", metadata: { a: [1, { b: null }] } },
  { raw: "AAEC", filename: "a.bin", mediaType: "application/octet-stream" },
  { url: "https://files.test/a" },
  { data: { n: 1.5 } }
]

/** A request for each operation, with as many fields set as it has. */
export const samplesAbout = (taskId) => {
  const hook = {
    id: "hook",
    url: "https://hooks.test/",
    token: "t",
    authentication: { scheme: "Bearer", credentials: "c" }
  }
  const send = {
    message: message("", {
      messageId: "m",
      parts,
      contextId: "c",
      metadata: { k: "v" },
      extensions: ["urn:x"],
      referenceTaskIds: [taskId]
    }),
    configuration: {
      historyLength: 1,
      acceptedOutputModes: ["text/plain"],
      taskPushNotificationConfig: hook
    },
    metadata: { k: true }
  }
  return {
    ...requestsAbout(taskId),
    SendMessage: send,
    SendStreamingMessage: send,
    GetTask: { id: taskId, historyLength: 2 },
    CancelTask: { id: taskId, metadata: { why: "no" } },
    CreateTaskPushNotificationConfig: { ...hook, taskId },
    ListTaskPushNotificationConfigs: { taskId, pageSize: 1, pageToken: "aG9vaw" },
    ListTasks: {
      contextId: "c",
      status: "TASK_STATE_COMPLETED",
      pageSize: 2,
      pageToken: "MSBh",
      statusTimestampAfter: "2026-01-31T09:30:00.123456789Z",
      includeArtifacts: true
    },
    GetExtendedAgentCard: {}
  }
}

// As JSON text, since some of them are values that JSON.stringify cannot write.
const oddities = [
  ...[null, true, 0, -1, 1.5, 2 ** 31, 2 ** 53, [], [null], [[]], {}, { kind: "file" }].map((odd) =>
    JSON.stringify(odd)
  ),
  ...[
    "",
    " ",
    "\0",
    "\ud800",
    "a\r\nb",
    "%",
    "../..",
    "1e9",
    "constructor",
    "__proto__",
    "x".repeat(300)
  ].map((odd) => JSON.stringify(odd)),
  '"9999-12-31T23:59:59-23:59"',
  '"0000-00-00T00:00:00Z"',
  "1e999",
  '{"__proto__":{"polluted":true}}',
  '{"toString":1,"valueOf":1,"length":1e9}',
  `${"[".repeat(20_000)}${"]".repeat(20_000)}`,
  `${'{"a":'.repeat(5_000)}1${"}".repeat(5_000)}`
]

const places = (value) =>
  typeof value === "object" && value !== null
    ? Object.keys(value).flatMap((key) => [[value, key], ...places(value[key])])
    : []

/** The value as JSON text, with a member or two removed, moved or replaced. */
export const mutate = (random, value) => {
  const root = { value: JSON.parse(JSON.stringify(value)) }
  const all = places(root)
  for (let count = 1 + random.below(2); count > 0; count--) {
    const [[parent, key], [other, otherKey]] = [random.pick(all), random.pick(all)]
    const how = random.below(7)
    if (how === 0) delete parent[key]
    else if (how === 1) parent[Array.isArray(parent) ? key : otherKey] = structuredClone(other[otherKey])
    else parent[key] = `@odd${random.below(oddities.length)}`
  }
  return JSON.stringify(root.value ?? null).replace(/"@odd(\d+)"/g, (_, index) => oddities[index])
}

/** The bytes with a few of them changed, dropped or repeated. */
export const corrupt = (random, input) => {
  let bytes = Buffer.from(input)
  for (let count = 1 + random.below(3); count > 0; count--) {
    const at = random.below(bytes.length)
    const [before, after] = [bytes.subarray(0, at), bytes.subarray(at)]
    const byte = Buffer.of(random.pick([0, 0x7f, 0x80, 0xff, random.below(256)]))
    bytes = Buffer.concat(
      random.pick([
        [before, byte, after.subarray(1)],
        [before, byte, after],
        [before, after.subarray(1 + random.below(8))],
        [before, after.subarray(0, 16), after],
        [before]
      ])
    )
  }
  return bytes
}

export const spoil = (random, value) =>
  random.chance(0.8) ? Buffer.from(mutate(random, value)) : corrupt(random, JSON.stringify(value))
