import * as Effect from "effect/Effect"
import { type A2AError, PushNotificationNotSupported } from "../../domain/protocol/errors.ts"
import type { TaskFold } from "../../domain/task/fold.ts"
import type { TaskPushNotificationConfig } from "../../domain/protocol/index.ts"
import type { PushRegistration } from "../../ports/store/push-store.ts"
import type { Call, UnaryUseCase } from "../operations/call.ts"

export interface Push {
  /** Checks a configuration that came with a send. The result is stored in the commit that accepts the message. */
  readonly prepare: (
    config: TaskPushNotificationConfig,
    call: Call,
    task: TaskFold
  ) => Effect.Effect<(accepted: TaskFold) => PushRegistration, A2AError>
  readonly create: UnaryUseCase<"CreateTaskPushNotificationConfig">
  readonly get: UnaryUseCase<"GetTaskPushNotificationConfig">
  readonly list: UnaryUseCase<"ListTaskPushNotificationConfigs">
  readonly delete: UnaryUseCase<"DeleteTaskPushNotificationConfig">
}

const refuse = () =>
  Effect.fail(new PushNotificationNotSupported({ message: "This agent sends no push notifications" }))

export const withoutPush: Push = {
  prepare: refuse,
  create: refuse,
  get: refuse,
  list: refuse,
  delete: refuse
}
