/** Frames as server-sent events. */
import * as Stream from "effect/Stream"
import type { A2AError } from "../../../domain/protocol/errors.ts"
import type { Frame } from "../../../domain/task/frames.ts"
import type { HttpReply } from "./exchange.ts"

export interface EventFormat {
  readonly frame: (frame: Frame) => string
  readonly error: (error: A2AError) => string
}

export const eventStream = "text/event-stream"

/** A stream that fails at once. Python's 0.3 client loses the error's class if the event is named `error`. */
export const errorEventReply = (json: string): HttpReply => ({
  status: 200,
  headers: { "content-type": eventStream },
  body: `data: ${json}\n\n`
})

// No blank line follows: after an `id`, older Python clients take a blank line for an empty event and crash.
export const keepAliveComment = ": keep-alive\n"

/** Frames that are ready together go out as one piece of text. */
export const sseReply = (frames: Stream.Stream<Frame, A2AError>, format: EventFormat): HttpReply => ({
  status: 200,
  headers: {
    "content-type": eventStream,
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no"
  },
  body: frames.pipe(
    Stream.mapArray((ready) => {
      let text = ""
      for (const frame of ready) text += `id: ${frame.generation}\ndata: ${format.frame(frame)}\n\n`
      return [text]
    }),
    Stream.catch((error) => Stream.succeed(`event: error\ndata: ${format.error(error)}\n\n`))
  )
})
