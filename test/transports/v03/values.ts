/** Random 1.0 values in their canonical form, holding only what a 0.3 form has room for. */
import { taskStates } from "../../../src/index.ts"
import { grpc, jsonRpc, rest } from "../../../src/transports/v03/index.ts"
import { seeded } from "../../support/random.ts"

export const dialects = { jsonRpc, rest, grpc }

/** What a value is once it has crossed a wire. */
export const sent = (value) => JSON.parse(JSON.stringify(value))

export const valuesOf = (seed, { references = false } = {}) => {
  const { below, chance, pick } = seeded(seed)
  const maybe = (make) => (chance(0.5) ? make() : undefined)
  const some = (make) => Array.from({ length: 1 + below(3) }, make)
  // Words that the translation itself uses, so that a user's data is seen not to be mistaken for them.
  const word = () => pick(["kind", "data", "value", "parts", "content", "user", "é漢🙂", "a b", "canceled"])
  const id = () => `${word()}-${below(1000)}`
  const struct = (depth = 0) => Object.fromEntries(some(() => [word(), json(depth + 1)]))
  const json = (depth = 0) =>
    pick([
      () => pick([null, true, false, 0, -1.5, "", [], {}]),
      word,
      ...(depth < 3 ? [() => some(() => json(depth + 1)), () => struct(depth)] : [])
    ])()
  const metadata = () => maybe(struct)
  const file = () => ({ filename: maybe(word), mediaType: maybe(() => "image/png") })
  const part = () => ({
    ...pick([
      () => ({ text: pick(["", word()]) }),
      () => ({ data: json() }),
      () => ({ raw: pick(["", "AA==", "+/8="]), ...file() }),
      () => ({ url: "https://files.test/a", ...file() })
    ])(),
    metadata: metadata()
  })
  const message = () => ({
    messageId: id(),
    contextId: maybe(id),
    taskId: maybe(id),
    role: pick(["ROLE_USER", "ROLE_AGENT"]),
    parts: some(part),
    metadata: metadata(),
    extensions: maybe(() => some(word)),
    referenceTaskIds: references ? maybe(() => some(id)) : undefined
  })
  const artifact = () => ({ artifactId: id(), name: maybe(word), parts: some(part), metadata: metadata() })
  const status = () => ({
    state: pick(taskStates),
    message: maybe(message),
    timestamp: maybe(() => "2026-01-31T09:30:00.123Z")
  })
  const task = () => ({
    id: id(),
    contextId: id(),
    status: status(),
    artifacts: maybe(() => some(artifact)),
    history: maybe(() => some(message)),
    metadata: metadata()
  })
  const update = () => ({ taskId: id(), contextId: id(), metadata: metadata() })
  const flag = () => maybe(() => true)
  const event = () =>
    pick([
      () => ({ task: task() }),
      () => ({ message: message() }),
      () => ({ statusUpdate: { ...update(), status: status() } }),
      () => ({ artifactUpdate: { ...update(), artifact: artifact(), append: flag(), lastChunk: flag() } })
    ])()
  const webhook = () => ({
    id: maybe(id),
    url: "https://hooks.test/a",
    token: maybe(word),
    authentication: maybe(() => ({ scheme: "Bearer", credentials: maybe(word) }))
  })
  const config = () => ({ ...webhook(), taskId: id() })
  const historyLength = () => maybe(() => below(3))
  const send = () => ({
    message: message(),
    configuration: {
      acceptedOutputModes: maybe(() => some(word)),
      taskPushNotificationConfig: maybe(webhook),
      historyLength: historyLength(),
      returnImmediately: flag()
    },
    metadata: metadata()
  })

  /** A request and a response for each operation. */
  const calls = sent({
    SendMessage: [send(), chance(0.5) ? { task: task() } : { message: message() }],
    SendStreamingMessage: [send(), event()],
    GetTask: [{ id: id(), historyLength: historyLength() }, task()],
    ListTasks: [
      { status: pick(taskStates), pageSize: 2 },
      { tasks: some(task), nextPageToken: word(), pageSize: 2, totalSize: 9 }
    ],
    CancelTask: [{ id: id() }, task()],
    SubscribeToTask: [{ id: id() }, event()],
    CreateTaskPushNotificationConfig: [config(), config()],
    GetTaskPushNotificationConfig: [{ taskId: id(), id: id() }, config()],
    ListTaskPushNotificationConfigs: [{ taskId: id() }, { configs: some(config) }],
    DeleteTaskPushNotificationConfig: [{ taskId: id(), id: id() }, {}]
  })

  /** The value with one of its members, at any depth, replaced by arbitrary JSON. */
  const damaged = (value) => {
    const keys = typeof value === "object" && value !== null ? Object.keys(value) : []
    if (keys.length === 0 || chance(0.15)) return json()
    const key = pick(keys)
    return Object.assign(structuredClone(value), { [key]: damaged(value[key]) })
  }

  return { calls, damaged }
}
