/** The client's operations, over any transport. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Content } from "../../domain/protocol/content.ts"
import { position } from "../../domain/protocol/extensions.ts"
import type { RequestOf, UnaryName } from "../../domain/protocol/operations.ts"
import type * as P from "../../domain/protocol/index.ts"
import { isAtRest } from "../../domain/protocol/index.ts"
import type { CallError, ClientTransport } from "../../ports/client-transport.ts"
import type { ClientError } from "./failures.ts"
import { follow, type Items, orSnapshot, type Route, snapshotOf } from "./follow.ts"
import { sendRequestOf } from "./message.ts"
import type { CallOptions, SessionOptions } from "./options.ts"
import { type Call, declares, Session } from "./session.ts"

export interface WatchOptions extends CallOptions {
  /** The task as the reader has it already. Only what has changed since is delivered. */
  readonly since?: P.Task | undefined
}

export interface SubscribeOptions extends CallOptions {
  /** The `position` of the last event that the reader had. */
  readonly after?: string | undefined
}

type Input = P.SendMessageRequest | Content

export const makeClient = (
  transport: ClientTransport,
  publicCard: P.AgentCard,
  chosen: P.AgentInterface,
  options: SessionOptions,
  vouchFor: (extended: P.AgentCard) => Effect.Effect<P.AgentCard, ClientError>
) => {
  const session = new Session(transport, publicCard, chosen, options)
  let card = publicCard

  const deliver = (call: Call, given: P.SendMessageRequest) => {
    const { request, keyed } = call.outgoing(given)
    return keyed ? call.persistently("SendMessage", request) : call.once("SendMessage", request)
  }

  // Other servers answer a follow-up that does not wait with the question that it answers.
  const withoutWaiting = (request: P.SendMessageRequest): P.SendMessageRequest => {
    const returnImmediately = request.message.taskId === undefined || declares(card, position)
    return { ...request, configuration: { ...request.configuration, returnImmediately } }
  }

  const routeOf = (call: Call, tenant: string | undefined) =>
    ({
      subscribe: card.capabilities.streaming
        ? (id, after) => call.open("SubscribeToTask", { tenant, id }, { "last-event-id": after })
        : undefined,
      get: (id) => call.once("GetTask", { tenant, id }),
      pollInterval: options.pollInterval ?? "1 second",
      retry: call.retry
    }) satisfies Partial<Route>

  const stream = (input: Input, given?: CallOptions) =>
    session.stream("The stream", given, (call) => {
      const { request, keyed } = call.outgoing(sendRequestOf(input))
      const route = routeOf(call, request.tenant)
      const first: Items = route.subscribe
        ? call.open("SendStreamingMessage", request)
        : Stream.fromEffect(
            Effect.map(call.once("SendMessage", withoutWaiting(request)), (response) => ({ response }))
          )
      return follow({ ...route, first, repeatable: keyed, sends: true })
    })

  const subscribe = ({ id, tenant }: P.SubscribeToTaskRequest, given?: SubscribeOptions) =>
    session.stream("The subscription", given, (call) => {
      const route = routeOf(call, tenant)
      const after = given?.after ?? call.serviceParameters["last-event-id"]
      const first = route.subscribe?.(id, after) ?? snapshotOf(route.get(id))
      return follow({ ...route, first, position: after, repeatable: true, sends: false })
    })

  const untilAtRest = (call: Call, { id, tenant }: P.SubscribeToTaskRequest, known: P.Task | undefined) => {
    const route = routeOf(call, tenant)
    const get = route.get(id)
    const first = route.subscribe ? orSnapshot(route.subscribe(id, undefined), get) : snapshotOf(get)
    return follow({ ...route, first, known, endsParked: true, repeatable: true, sends: false })
  }

  // A server that is stopping answers with the task as it stands, and some never wait.
  const send = (call: Call, request: P.SendMessageRequest) =>
    Effect.flatMap(deliver(call, request), (response): Effect.Effect<P.SendMessageResponse, CallError> => {
      const { task } = response
      const { returnImmediately, historyLength } = request.configuration ?? {}
      if (task === undefined || returnImmediately || isAtRest(task.status.state))
        return Effect.succeed(response)
      const address = { id: task.id, tenant: request.tenant }
      return Stream.runDrain(untilAtRest(call, address, task)).pipe(
        Effect.andThen(call.persistently("GetTask", { ...address, historyLength })),
        Effect.map((rested) => ({ task: rested }))
      )
    })

  // A repeated cancel finds the task canceled, which some servers call an error.
  const cancel = (request: P.CancelTaskRequest, given?: CallOptions) =>
    session.effect("CancelTask", given, (call) =>
      Effect.catchTag(call.persistently("CancelTask", request), "TaskNotCancelable", (refusal) =>
        call.persistently("GetTask", { tenant: request.tenant, id: request.id }).pipe(
          Effect.mapError(() => refusal),
          Effect.filterOrFail(
            ({ status }) => status.state === "TASK_STATE_CANCELED",
            () => refusal
          )
        )
      )
    )

  const read =
    <Name extends UnaryName>(operation: Name) =>
    (request: RequestOf<Name>, given?: CallOptions) =>
      session.effect(operation, given, (call) => call.persistently(operation, request))

  return {
    /** The public card, or the extended one once it has been fetched. */
    get card() {
      return card
    },
    /** The interface of the card that is called. */
    interface: chosen,
    /** Whether sends are keyed, and so safe to repeat. */
    idempotent: session.idempotent,

    /** Sends, and waits until the task has ended or needs an answer. */
    send: (input: Input, given?: CallOptions) =>
      session.effect("SendMessage", given, (call) => send(call, sendRequestOf(input))),
    /** Sends, and returns as soon as there is a task to watch. */
    start: (input: Input, given?: CallOptions) =>
      session.effect("SendMessage", given, (call) => deliver(call, withoutWaiting(sendRequestOf(input)))),
    /** Sends, and follows the task until it ends or asks a question. */
    stream,
    /** Follows a task that has not ended, until it ends or asks its next question. */
    subscribe,
    /** Follows a task in any state, until it has ended or waits for an answer. */
    watch: (request: P.SubscribeToTaskRequest, given?: WatchOptions) =>
      session.stream("The watch", given, (call) => untilAtRest(call, request, given?.since)),
    get: read("GetTask"),
    list: (request: P.ListTasksRequest = {}, given?: CallOptions) => read("ListTasks")(request, given),
    cancel,
    // Without an id, a repeat would make a second configuration.
    createPushConfig: (request: P.TaskPushNotificationConfig, given?: CallOptions) =>
      session.effect("CreateTaskPushNotificationConfig", given, (call) =>
        call[request.id ? "persistently" : "once"]("CreateTaskPushNotificationConfig", request)
      ),
    getPushConfig: read("GetTaskPushNotificationConfig"),
    listPushConfigs: read("ListTaskPushNotificationConfigs"),
    deletePushConfig: read("DeleteTaskPushNotificationConfig"),
    extendedCard: (request: P.GetExtendedAgentCardRequest = {}, given?: CallOptions) =>
      read("GetExtendedAgentCard")(request, given).pipe(
        Effect.flatMap(vouchFor),
        Effect.map((extended) => (card = extended))
      )
  }
}

export type Client = ReturnType<typeof makeClient>
