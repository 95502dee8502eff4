/** A response's server-sent events as a stream's items. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import type { StreamResponse } from "../../../domain/protocol/index.ts"
import type { CallError, StreamItem } from "../../../ports/client-transport.ts"
import { chunkLike, type ChunkTemplate, templateOf } from "./chunks.ts"
import { type HttpResponse, tooLarge } from "./sender.ts"
import { SseParser } from "./sse.ts"

type Items = Pull.Pull<Arr.NonEmptyReadonlyArray<StreamItem>, CallError>

type Read = (data: string) => Result.Result<StreamResponse, CallError>

/** A class, since V8 would optimise closures anew for each stream. */
class EventReader {
  failure: CallError | undefined
  readonly #parser = new SseParser()
  readonly #limit: number
  readonly #read: Read
  #template: ChunkTemplate | undefined

  constructor(limit: number, read: Read) {
    this.#limit = limit
    this.#read = read
  }

  /** The items that this piece ends, up to the first faulty one. */
  feed(piece: string) {
    const items: Array<StreamItem> = []
    for (const { name, id, data } of this.#parser.feed(piece)) {
      if (name === "ping") continue
      const template = data.length <= this.#limit && this.#template
      const response = (template && chunkLike(template, data)) || this.#parse(data)
      if (response === undefined) return items
      items.push({ response, position: id })
    }
    if (this.#parser.held > this.#limit) this.failure = tooLarge("An event", this.#limit)
    return items
  }

  #parse(data: string) {
    const result =
      data.length > this.#limit ? Result.fail(tooLarge("An event", this.#limit)) : this.#read(data)
    if (Result.isFailure(result)) this.failure = result.failure
    else this.#template = templateOf(data, result.success) ?? this.#template
    return Result.getOrUndefined(result)
  }
}

/** The events before a faulty one are delivered first. */
export const pullEvents = (response: HttpResponse, limit: number, read: Read): Items => {
  const reader = new EventReader(limit, read)
  const pull: Items = Effect.suspend(() =>
    reader.failure
      ? Effect.fail(reader.failure)
      : Effect.flatMap(response.read, (piece) => {
          if (piece === undefined) return Cause.done()
          const items = reader.feed(piece)
          return Arr.isArrayNonEmpty(items) ? Effect.succeed(items) : pull
        })
  )
  return pull
}
