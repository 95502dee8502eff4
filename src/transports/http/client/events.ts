/** A response's server-sent events as a stream's items. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import type { StreamResponse } from "../../../domain/protocol/index.ts"
import type { CallError, StreamItem } from "../../../ports/client-transport.ts"
import { type HttpResponse, tooLarge } from "./sender.ts"

type Items = Pull.Pull<Arr.NonEmptyReadonlyArray<StreamItem>, CallError>

/** Some agents name the events that hold their answers, so it is the data that tells those from the rest. */
const isKeepAlive = ({ event, data }: Sse.Event) =>
  data === "" || data === "[DONE]" || (event !== "message" && event !== "error" && !/^\s*\{/.test(data))

/** The events before a faulty one are delivered first. */
export const pullEvents = (
  response: HttpResponse,
  limit: number,
  read: (data: string) => Result.Result<StreamResponse | undefined, CallError>
): Items => {
  const items: Array<StreamItem> = []
  let failure: CallError | undefined
  let lastId: string | undefined

  const onEvent = (event: Sse.AnyEvent) => {
    if (failure || event._tag === "Retry") return
    // An event without an id is given the last one, which is not its position.
    const position = event.id === lastId ? undefined : event.id || undefined
    lastId = event.id
    if (isKeepAlive(event)) return
    const result = event.data.length > limit ? Result.fail(tooLarge("An event", limit)) : read(event.data)
    if (Result.isFailure(result)) failure = result.failure
    else if (result.success) items.push({ response: result.success, position })
  }
  const parser = Sse.makeParser(onEvent, { maxEventSize: limit })

  const pull: Items = Effect.suspend(() => {
    const ready = items.splice(0)
    if (Arr.isArrayNonEmpty(ready)) return Effect.succeed(ready)
    if (failure) return Effect.fail(failure)
    return Effect.flatMap(response.read, (piece) => {
      if (piece === undefined) return Cause.done()
      if (parser.feed(piece)) failure ??= tooLarge("An event", limit)
      return pull
    })
  })
  return pull
}
