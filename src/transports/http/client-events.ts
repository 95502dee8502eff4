/** A response's server-sent events as a stream's items. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import type { CallError, StreamItem } from "../../ports/client-transport.ts"
import { type HttpResponse, tooLarge } from "./client-sender.ts"

export type Items = Pull.Pull<Arr.NonEmptyReadonlyArray<StreamItem>, CallError>

/** The events before a faulty one are delivered first. */
export const pullEvents = (
  response: HttpResponse,
  limit: number,
  read: (data: string) => Result.Result<StreamResponse, CallError>
): Items => {
  let items: Array<StreamItem> = []
  let failure: CallError | undefined
  let lastId: string | undefined

  const parser = Sse.makeParser(
    (event) => {
      if (failure || event._tag === "Retry" || event.data === "" || event.event === "ping") return
      const result = event.data.length > limit ? Result.fail(tooLarge("An event", limit)) : read(event.data)
      if (Result.isFailure(result)) failure = result.failure
      // An event without an id inherits the last one, which is not its position.
      else items.push({ response: result.success, position: (event.id !== lastId && event.id) || undefined })
      lastId = event.id
    },
    { maxEventSize: limit }
  )

  const pull: Items = Effect.suspend(() =>
    failure
      ? Effect.fail(failure)
      : Effect.flatMap(response.read, (piece) => {
          if (piece === undefined) return Cause.done()
          if (parser.feed(piece)) failure ??= tooLarge("An event", limit)
          const parsed = items
          items = []
          return Arr.isArrayNonEmpty(parsed) ? Effect.succeed(parsed) : pull
        })
  )
  return pull
}
