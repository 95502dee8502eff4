/** A stream of frames as a server-sent events response. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Stream from "effect/Stream"
import type { A2AError } from "../../domain/errors.ts"
import type { Frame } from "../../domain/frame.ts"

export interface SseFormat {
  readonly frame: (frame: Frame) => string
  readonly error: (error: A2AError) => string
}

// No blank line follows: after an `id`, older Python clients take a blank line for an empty event and crash.
const keepAlive = ": keep-alive\n"

export const sseResponse = (
  frames: Stream.Stream<Frame, A2AError>,
  format: SseFormat,
  keepAliveMillis: number,
  headers: Record<string, string>
) => {
  const events = frames.pipe(
    Stream.mapArray((chunk) => [
      chunk.map((frame) => `id: ${frame.generation}\ndata: ${format.frame(frame)}\n\n`).join("")
    ]),
    Stream.catch((error) => Stream.succeed(`event: error\ndata: ${format.error(error)}\n\n`))
  )
  const withKeepAlives = Stream.transformPull(events, (pull, scope) =>
    Effect.sync(() => {
      // A pull outlives the wait for it, since interrupting one could lose the frames that it had taken.
      let pending: Fiber.Fiber<Effect.Success<typeof pull>, Effect.Error<typeof pull>> | undefined
      return Effect.gen(function* () {
        pending ??= yield* Effect.forkIn(pull, scope, { startImmediately: true })
        if (!pending.pollUnsafe()) yield* Effect.timeoutOption(Fiber.await(pending), keepAliveMillis)
        const pulled = pending.pollUnsafe()
        if (pulled === undefined) return [keepAlive] as const
        pending = undefined
        return yield* pulled
      })
    })
  )
  return HttpServerResponse.stream(
    Stream.map(withKeepAlives, (text) => Buffer.from(text)),
    {
      contentType: "text/event-stream",
      headers: { ...headers, "cache-control": "no-cache", "x-accel-buffering": "no" }
    }
  )
}
