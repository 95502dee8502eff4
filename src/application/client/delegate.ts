/** `turn.delegate`: however often the turn is run, the child is started once. Its id is a recorded step. */
import { hash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import * as Stream from "effect/Stream"
import type { Message, SendMessageRequest, SendMessageResponse, Task } from "../../domain/protocol/index.ts"
import type { CanceledTask } from "../../ports/agent/agent.ts"
import { type CallError, TransportError } from "../../ports/client-transport.ts"
import type { Delegate, Delegation, RemoteAgent } from "../../ports/agent/delegation.ts"
import type { Turn } from "../../ports/agent/turn.ts"
import { sendRequestOf } from "./message.ts"
import { TaskTracker } from "./tracker.ts"

const stepPrefix = "delegate:"

const Child = Schema.Struct({
  url: Schema.String,
  tenant: Schema.optionalKey(Schema.String),
  id: Schema.String,
  contextId: Schema.String
})
type Child = typeof Child.Type

type Started = { readonly child?: Child; readonly message?: Message }

const startedChild = Schema.is(Schema.Struct({ child: Child }))

type Parent = Pick<Turn, "taskId" | "task" | "canceled" | "step">

/** Clients reuse message ids, so a turn is told from its task's others by its place in the history. */
const identityOf = ({ taskId, task }: Parent, key: string) =>
  hash("sha256", JSON.stringify([taskId, task.history?.length, key]))

const pagesToSearch = 10

/** Looks for a send that a crash cut short. Not finding it proves nothing, so it is not made again. */
const recover = Effect.fnUntraced(function* (client: RemoteAgent, { tenant, message }: SendMessageRequest) {
  let pageToken: string | undefined
  for (let page = 0; page < pagesToSearch && pageToken !== ""; page++) {
    const listed = yield* client
      .list({ tenant, contextId: message.contextId, pageToken, pageSize: 100, historyLength: 100 })
      .pipe(Effect.orElseSucceed(() => undefined))
    const task = listed?.tasks.find(({ history }) =>
      history?.some(({ messageId }) => messageId === message.messageId)
    )
    if (task) return { task }
    pageToken = listed?.nextPageToken ?? ""
  }
  return yield* new TransportError({
    reason: "disconnected",
    message: `The turn stopped while sending to ${client.interface.url}, which takes no idempotency key and lists no task with the message. It may have run, so it is not sent again.`
  })
})

/** Records the intent to send, and tells whether an earlier run of the turn had recorded it. */
const mayHaveSent = (turn: Parent, key: string) =>
  Effect.suspend(() => {
    let isRecorded = true
    const intend = Effect.sync(() => {
      isRecorded = false
    })
    return Effect.map(turn.step(`delegate-intent:${key}`, intend), () => isRecorded)
  })

const cancelChild = (client: RemoteAgent, { id, tenant }: Child) =>
  client
    .cancel({ id, tenant })
    .pipe(Effect.catchTag(["TaskNotCancelable", "TaskNotFound"], () => Effect.void))

const bestEffort = (cancellation: Effect.Effect<unknown, CallError>) =>
  cancellation.pipe(
    Effect.timeout("30 seconds"),
    Effect.catch(({ message }) => Effect.logWarning(`A delegated task could not be canceled: ${message}`))
  )

const following = (
  turn: Parent,
  key: string,
  client: RemoteAgent,
  { id, contextId, tenant }: Child
): Delegation => {
  const nothingYet: Task = { id, contextId, status: { state: "TASK_STATE_UNSPECIFIED" } }
  const atRest = Stream.runFold(
    client.watch({ id, tenant }),
    () => new TaskTracker(),
    (tracker, event) => tracker.add(event)
  )
  const record = turn.step(
    `delegate-result:${key}`,
    Effect.map(atRest, ({ response }) => response)
  )
  // A step runs once in a turn, however many wait for it. One that failed may be tried again.
  let recorded: SendMessageResponse | undefined
  const result = Effect.suspend(() =>
    recorded ? Effect.succeed(recorded) : Effect.map(record, (response) => (recorded = response))
  )
  return {
    taskId: id,
    events: client.watch({ id, tenant }, { since: nothingYet }),
    result: Semaphore.makeUnsafe(1).withPermit(result)
  }
}

export const delegate = (turn: Parent): Delegate =>
  Effect.fnUntraced(function* (key, client, input) {
    const given = sendRequestOf(input)
    const identity = identityOf(turn, key)
    const request = { ...given, message: { ...given.message, messageId: identity } }
    const { tenant } = request
    const startedBy = ({ task, message }: SendMessageResponse): Started =>
      task
        ? { child: { url: client.interface.url, tenant, id: task.id, contextId: task.contextId } }
        : { message }

    // The send outlives the turn's fiber: a cancel that comes in mid-send has to learn which task it made.
    let sending: Fiber.Fiber<Started, CallError> | undefined
    let started: Started | undefined
    yield* Effect.addFinalizer(() => {
      const known = started ? Effect.succeed(started) : sending && Fiber.join(sending)
      const stop =
        turn.canceled && known
          ? Effect.flatMap(known, ({ child }) => (child ? cancelChild(client, child) : Effect.void))
          : Effect.void
      return Effect.andThen(bestEffort(stop), sending ? Fiber.interrupt(sending) : Effect.void)
    })
    const send = Effect.gen(function* () {
      const isInDoubt = !client.idempotent && (yield* mayHaveSent(turn, key))
      const idempotencyKey = client.idempotent ? identity : undefined
      const start = isInDoubt ? recover(client, request) : client.start(request, { idempotencyKey })
      sending = yield* Effect.forkDetach(Effect.map(start, startedBy))
      return yield* Fiber.join(sending)
    })
    started = yield* turn.step(stepPrefix + key, send)

    const { child, message } = started
    return child
      ? following(turn, key, client, child)
      : { taskId: undefined, events: Stream.succeed({ message }), result: Effect.succeed({ message }) }
  })

/**
 * For an agent's `onCancel`: cancels what earlier turns delegated through these clients. A running turn cancels its
 * own children, but one that has parked, crashed or been handed over is not there to do it.
 */
export const cancelDelegated = ({ steps }: CanceledTask, ...clients: ReadonlyArray<RemoteAgent>) =>
  Effect.flatMap(steps, (recorded) => {
    const children = recorded
      .filter(({ name }) => name.startsWith(stepPrefix))
      .map(({ value }) => value)
      .filter(startedChild)
    const cancellations = children.flatMap(({ child }) =>
      clients
        .filter((client) => client.interface.url === child.url)
        .map((client) => bestEffort(cancelChild(client, child)))
    )
    return Effect.all(cancellations, { concurrency: 8, discard: true })
  })
