/** Follows a task for the length of one tool call. */
import * as McpSchema from "effect/ai/McpSchema"
import { McpServer } from "effect/ai/McpServer"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { classify } from "../../application/client/failures.ts"
import { TaskTracker } from "../../application/client/tracker.ts"
import { stateName, textOf } from "../../domain/protocol/content.ts"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import type { CallError } from "../../ports/client-transport.ts"
import { errorResult, resultOf } from "./results.ts"

const wantsProgress = Schema.is(Schema.Struct({ progressToken: McpSchema.ProgressToken }))

const longestProgressText = 1_000

/** Progress is for show: of a flood of chunks, the latest will do. */
const reportsPerBatch = 16

const progressText = (event: StreamResponse) => {
  const status = (event.task ?? event.statusUpdate)?.status
  if (status === undefined) return textOf(event).slice(0, longestProgressText)
  return status.message ? textOf(status.message).slice(0, longestProgressText) : stateName(status.state)
}

const progressReporter = Effect.gen(function* () {
  const { requestMetadata } = yield* McpSchema.McpRequestContext
  const notify = (yield* McpServer).notifications["notifications/progress"]
  let progress = 0
  return (event: StreamResponse) =>
    wantsProgress(requestMetadata)
      ? Effect.ignore(
          notify({
            progressToken: requestMetadata.progressToken,
            progress: ++progress,
            message: progressText(event) || undefined
          })
        )
      : Effect.void
})

/** How long a canceled call waits to learn its task and to cancel it. */
const cancelPatience = "10 seconds"

/**
 * Returns once the task is at rest, or after `wait` with the id to go on from, so that the client's own timeout
 * is never what ends long work. `onAbandon` runs if the client cancels the call.
 */
export const follow = Effect.fnUntraced(function* (
  events: Stream.Stream<StreamResponse, CallError>,
  wait: Duration.Input,
  onAbandon?: (taskId: string) => Effect.Effect<unknown, CallError>
) {
  const { protocolVersion } = yield* McpSchema.McpRequestContext
  const report = yield* progressReporter
  const tracker = new TaskTracker()
  const heard = yield* Deferred.make<void>()

  // In a fiber of its own, so that a call canceled before the first event still learns which task it began.
  const reading = yield* events.pipe(
    // The stream stays open at AUTH_REQUIRED, but someone has to read the request.
    Stream.takeUntil(({ statusUpdate }) => statusUpdate?.status.state === "TASK_STATE_AUTH_REQUIRED"),
    Stream.runForEachArray((batch) => {
      for (const event of batch) tracker.add(event)
      Deferred.doneUnsafe(heard, Effect.void)
      return Effect.forEach(batch.slice(-reportsPerBatch), report, { discard: true })
    }),
    Effect.forkScoped({ startImmediately: true })
  )

  const abandon = Effect.raceFirst(Deferred.await(heard), Fiber.await(reading)).pipe(
    Effect.andThen(() => {
      const id = tracker.task?.id
      return id === undefined || onAbandon === undefined ? Effect.void : onAbandon(id)
    }),
    Effect.timeout(cancelPatience),
    Effect.catchTag("TaskNotCancelable", () => Effect.void),
    Effect.catch(({ message }) =>
      Effect.logWarning(`The task of a canceled call may be going on: ${message}`)
    )
  )

  return yield* Fiber.join(reading).pipe(
    Effect.raceFirst(Effect.all([Effect.sleep(wait), Deferred.await(heard)])),
    Effect.match({
      onSuccess: () => resultOf(tracker.response, protocolVersion),
      onFailure: (error) => errorResult(classify(error) ?? "internal", error.message, tracker.task?.id)
    }),
    Effect.onInterrupt(() => abandon)
  )
}, Effect.scoped)
