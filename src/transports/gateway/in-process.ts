/** The binding with no wire: an Effect app calls the engine directly, under the same rules as any client. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { sendRequestOf } from "../../application/client/message.ts"
import { anonymous, type Caller, type ServiceParameters } from "../../domain/caller.ts"
import type { Content } from "../../domain/protocol/content.ts"
import type { A2AError } from "../../domain/protocol/errors.ts"
import type { RequestOf, ResponseOf, StreamingName, UnaryName } from "../../domain/protocol/operations.ts"
import type { SendMessageRequest, StreamResponse } from "../../domain/protocol/index.ts"
import type { Gateway, Incoming } from "./gateway.ts"

export interface InProcessOptions {
  /** On whose behalf the app calls. Anonymous unless given. */
  readonly caller?: Caller | undefined
  readonly serviceParameters?: ServiceParameters | undefined
}

/** A stream's item, with the position to give as `last-event-id` in order to resume after it. */
export interface PositionedResponse extends StreamResponse {
  readonly generation: number
}

const incomingOf = ({ caller = anonymous, serviceParameters = {} }: InProcessOptions = {}): Incoming => ({
  binding: "in-process",
  version: "1.0",
  caller,
  serviceParameters: Object.fromEntries(
    Object.entries(serviceParameters).map(([name, value]) => [name.toLowerCase(), value])
  )
})

export const inProcess = (gateway: Gateway["Service"]) => {
  const unary =
    <Name extends UnaryName>(operation: Name) =>
    (request: RequestOf<Name>, options?: InProcessOptions): Effect.Effect<ResponseOf<Name>, A2AError> =>
      Effect.map(gateway.unary(operation, request, incomingOf(options)), ({ value }) => value)

  const streaming =
    <Name extends StreamingName>(operation: Name) =>
    (request: RequestOf<Name>, options?: InProcessOptions): Stream.Stream<PositionedResponse, A2AError> =>
      Stream.unwrap(
        Effect.map(gateway.stream(operation, request, incomingOf(options)), ({ value }) => value)
      ).pipe(Stream.map(({ response, generation }) => ({ ...response, generation })))

  return {
    send: (input: SendMessageRequest | Content, options?: InProcessOptions) =>
      Effect.suspend(() => unary("SendMessage")(sendRequestOf(input), options)),
    stream: (input: SendMessageRequest | Content, options?: InProcessOptions) =>
      Stream.suspend(() => streaming("SendStreamingMessage")(sendRequestOf(input), options)),
    subscribe: streaming("SubscribeToTask"),
    get: unary("GetTask"),
    list: (request: RequestOf<"ListTasks"> = {}, options?: InProcessOptions) =>
      unary("ListTasks")(request, options),
    cancel: unary("CancelTask"),
    createPushConfig: unary("CreateTaskPushNotificationConfig"),
    getPushConfig: unary("GetTaskPushNotificationConfig"),
    listPushConfigs: unary("ListTaskPushNotificationConfigs"),
    deletePushConfig: unary("DeleteTaskPushNotificationConfig"),
    extendedCard: (request: RequestOf<"GetExtendedAgentCard"> = {}, options?: InProcessOptions) =>
      unary("GetExtendedAgentCard")(request, options)
  }
}

export type InProcess = ReturnType<typeof inProcess>
