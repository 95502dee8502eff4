/**
 * One call on the server, as effects. It is driven below grpc-js's handlers, whose Node streams wait for each
 * message to reach the socket before they take the next message or the status.
 */
import {
  Metadata,
  type ServerInterceptingCallInterface,
  status as Code,
  type StatusObject
} from "@grpc/grpc-js"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { constVoid } from "effect/Function"
import type { ServiceParameters } from "../../domain/caller.ts"
import { type A2AError, InvalidRequest, ParseError } from "../../domain/protocol/errors.ts"
import type { Limits } from "../../domain/limits.ts"
import { timerMillis } from "../../support/time.ts"
import { errorMessage } from "../../support/text.ts"
import { tooDeep, tooLarge, tooLate } from "../gateway/bounds.ts"
import { statusOf } from "./status.ts"
import { type Codec, TooDeep } from "./wire/codec.ts"

type SendStatus = ServerInterceptingCallInterface["sendStatus"]

/** grpc-js refuses a request past its size limit by itself, with a status that has no details. */
const withLimitExplained =
  (sendStatus: SendStatus, limits: Limits): SendStatus =>
  (status) =>
    sendStatus(
      status.code === Code.RESOURCE_EXHAUSTED && !status.metadata ? statusOf(tooLarge(limits), "1.0") : status
    )

/**
 * No function literal is assigned straight to a property here: V8 would take it for a method and make it in the old
 * generation, from where it keeps the whole call alive until the next full collection.
 */
export class ServerCall {
  readonly #call: ServerInterceptingCallInterface
  readonly #limits: Limits
  #metadata: Metadata | undefined
  #onRead: (message: Buffer | undefined) => void = constVoid
  #onClose: () => void = constVoid

  constructor(call: ServerInterceptingCallInterface, limits: Limits) {
    this.#call = call
    this.#limits = limits
    call.sendStatus = withLimitExplained(call.sendStatus.bind(call), limits)
    call.start({
      onReceiveMetadata: (metadata) => {
        this.#metadata = metadata
      },
      onReceiveMessage: (message: Buffer) => this.#onRead(message),
      onReceiveHalfClose: () => this.#onRead(undefined),
      onCancel: () => this.#onClose()
    })
  }

  /** `listener` is called when the call is over, whether by its status, its deadline, its caller or its connection. */
  onClose(listener: () => void) {
    this.#onClose = listener
  }

  /** The text metadata. A repeated key's values are joined, as HTTP joins a repeated header's. */
  serviceParameters(): ServiceParameters {
    const parameters: Record<string, string> = {}
    for (const [key, values] of Object.entries(this.#metadata?.toJSON() ?? {})) {
      if (!key.endsWith("-bin")) parameters[key] = values.join(", ")
    }
    return parameters
  }

  get hostname() {
    return URL.parse(`grpc://${this.#call.getHost()}`)?.hostname || "localhost"
  }

  get peer() {
    return this.#call.getConnectionInfo().remoteAddress
  }

  /** The next request, or `undefined` once the caller has sent its last. Nothing is read before it is asked for. */
  next(codec: Codec) {
    const limits = this.#limits
    return Effect.callback<Record<string, unknown> | undefined, A2AError>((resume) => {
      const timer = setTimeout(() => resume(Effect.fail(tooLate(limits))), timerMillis(limits.bodyMillis))
      const onRead = (bytes: Buffer | undefined) => {
        clearTimeout(timer)
        this.#onRead = constVoid
        // As over HTTP, the requests that have come in are worked on together, once the sockets have been read.
        setImmediate(() => resume(bytes ? decode(codec, bytes, limits.jsonDepth) : Exit.succeed(undefined)))
      }
      this.#onRead = onRead
      this.#call.startRead()
      return Effect.sync(() => clearTimeout(timer))
    })
  }

  /** The one request of a call that takes one. */
  request(codec: Codec) {
    return Effect.filterOrFail(
      this.next(codec),
      (request) => request !== undefined,
      () => new InvalidRequest({ message: "The call carried no request" })
    )
  }

  sendHeader(key: string, value: string) {
    const metadata = new Metadata()
    metadata.set(key, value)
    this.#call.sendMetadata(metadata)
  }

  /** Returns at once, so that the status can leave in the same packet. */
  sendLast(message: Buffer) {
    this.#call.sendMessage(message, constVoid)
  }

  /** Ends when HTTP/2 flow control has let all of them out: a reader that stalls holds up its sender. */
  send(messages: ReadonlyArray<Buffer>) {
    return Effect.callback<void>((resume) => {
      let unsent = messages.length
      const sent = () => --unsent === 0 && resume(Effect.void)
      for (const message of messages) this.#call.sendMessage(message, sent)
    })
  }

  end(status: Pick<StatusObject, "code" | "details">) {
    this.#call.sendStatus(status)
  }
}

const decode = (codec: Codec, bytes: Buffer, jsonDepth: number) => {
  try {
    return Exit.succeed(codec.decode(bytes, jsonDepth))
  } catch (cause) {
    return Exit.fail(
      cause instanceof TooDeep
        ? tooDeep(jsonDepth)
        : new ParseError({
            message: `The request is not a valid protobuf message: ${errorMessage(cause)}`
          })
    )
  }
}

/** An rpc's path, and what answers it. Success ends the call with OK. */
export type Route = readonly [path: string, answer: (call: ServerCall) => Effect.Effect<void, A2AError>]
