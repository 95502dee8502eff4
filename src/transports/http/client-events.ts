/** A response's server-sent events as a stream's items. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import type { CallError, StreamItem } from "../../ports/client-transport.ts"
import { reusingChunks } from "./client-chunks.ts"
import { type HttpResponse, tooLarge } from "./client-sender.ts"
import { sseParser } from "./client-sse.ts"

export type Items = Pull.Pull<Arr.NonEmptyReadonlyArray<StreamItem>, CallError>

/** The events before a faulty one are delivered first. */
export const pullEvents = (
  response: HttpResponse,
  limit: number,
  read: (data: string) => Result.Result<StreamResponse, CallError>
): Items => {
  let items: Array<StreamItem> = []
  let failure: CallError | undefined
  const readEvent = reusingChunks(read)

  const feed = sseParser(({ name, id, data }) => {
    if (failure || name === "ping") return
    const result = data.length > limit ? Result.fail(tooLarge("An event", limit)) : readEvent(data)
    if (Result.isFailure(result)) failure = result.failure
    else items.push({ response: result.success, position: id })
  })

  const pull: Items = Effect.suspend(() =>
    failure
      ? Effect.fail(failure)
      : Effect.flatMap(response.read, (piece) => {
          if (piece === undefined) return Cause.done()
          if (feed(piece) > limit) failure ??= tooLarge("An event", limit)
          const parsed = items
          items = []
          return Arr.isArrayNonEmpty(parsed) ? Effect.succeed(parsed) : pull
        })
  )
  return pull
}
