/** Who may do what, beyond owning the task. */
import * as Effect from "effect/Effect"
import type { Caller } from "../domain/caller.ts"
import { Forbidden } from "../domain/errors.ts"
import type { OperationName } from "../domain/operations.ts"
import type { SendMessageRequest, Task } from "../domain/protocol/index.ts"
import { isStranger } from "../domain/stranger.ts"
import { toTask } from "../domain/view.ts"
import { type Eventually, runHook } from "../ports/eventually.ts"
import type { Interceptor, Invocation } from "./interceptors.ts"
import type { Ledger } from "./ledger.ts"
import { forCaller } from "./store-failure.ts"

export interface Access {
  readonly caller: Caller
  readonly operation: OperationName
  readonly tenant: string
  /** The whole task that the call is about. It is always the caller's own: another's is missing before this is asked. */
  readonly task: Task | undefined
}

/** A list asks once without a task, and then once for each task of the page, leaving out those refused. */
export type Authorize = (access: Access) => Eventually<boolean>

export const authorizing = (authorize: Authorize, ledger: Ledger): Interceptor => {
  const allows = ({ caller, operation, scope }: Invocation, task?: Task) =>
    runHook(() => authorize({ caller, operation, tenant: scope.tenant, task }))

  const check = Effect.fnUntraced(function* (call: Invocation, taskId?: string) {
    const task = taskId === undefined ? undefined : toTask((yield* ledger.readIn(call.scope, taskId)).view)
    if (!(yield* allows(call, task))) {
      yield* new Forbidden({ message: `This caller may not use ${call.operation} here` })
    }
  })

  const about =
    <Named>(taskIdOf: (request: Named) => string | undefined) =>
    <Request extends Named, A, E, R>(
      request: Request,
      call: Invocation,
      next: (request: Request, call: Invocation) => Effect.Effect<A, E, R>
    ) =>
      Effect.flatMap(check(call, taskIdOf(request)), () => next(request, call))
  const byMessage = about(({ message }: SendMessageRequest) => message.taskId)
  const byId = about(({ id }: { readonly id: string }) => id)
  const byTaskId = about(({ taskId }: { readonly taskId?: string }) => taskId)

  return {
    SendMessage: byMessage,
    SendStreamingMessage: byMessage,
    GetTask: byId,
    CancelTask: byId,
    SubscribeToTask: byId,
    CreateTaskPushNotificationConfig: byTaskId,
    GetTaskPushNotificationConfig: byTaskId,
    ListTaskPushNotificationConfigs: byTaskId,
    DeleteTaskPushNotificationConfig: byTaskId,
    GetExtendedAgentCard: about(() => undefined),
    ListTasks: Effect.fnUntraced(function* (request, call, next) {
      yield* check(call)
      const page = yield* next(request, call)
      // The page's tasks are trimmed as the caller asked, and the caller must not choose what the hook sees.
      const ids = page.tasks.map(({ id }) => id)
      const whole = yield* forCaller(ledger.readAllIn(call.scope, ids))
      const refused = new Set<string>()
      for (const { view } of whole) if (!(yield* allows(call, toTask(view)))) refused.add(view.id)
      const tasks = page.tasks.filter(({ id }) => !refused.has(id))
      return { ...page, tasks, totalSize: page.totalSize - refused.size }
    })
  } satisfies Required<Omit<Interceptor, "every">>
}

export const strangersListNothing: Interceptor = {
  ListTasks: (request, call, next) =>
    isStranger(call.caller)
      ? Effect.succeed({ tasks: [], nextPageToken: "", pageSize: request.pageSize ?? 50, totalSize: 0 })
      : next(request, call)
}
