/** One call on a channel. It is driven below grpc-js's `Client`, which adds layers that nothing here uses. */
import { type ChannelInterface, type Metadata, status as Code, type StatusObject } from "@grpc/grpc-js"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import type { CallError } from "../../ports/client-transport.ts"
import { badResponse } from "../http/client/errors.ts"
import { notGrpc } from "./client-errors.ts"

/** A call as it is written, and how to read what comes back. */
export interface Exchange<A> {
  readonly path: string
  readonly metadata: Metadata
  readonly request: Buffer
  readonly read: (response: Buffer) => Result.Result<A, CallError>
  readonly failure: (status: StatusObject) => CallError
}

const start = (
  channel: ChannelInterface,
  { path, metadata, request, failure }: Exchange<unknown>,
  onReceiveMessage: (message: Buffer) => void,
  onEnd: (error: CallError | undefined) => void
) => {
  const call = channel.createCall(path, Infinity, null, null, null)
  let isGrpc = true
  let isOpen = true
  call.start(metadata, {
    onReceiveMetadata: (headers) => {
      isGrpc = String(headers.get("content-type")).startsWith("application/grpc")
    },
    onReceiveMessage,
    onReceiveStatus: (status) => {
      isOpen = false
      if (status.code === Code.OK) return onEnd(undefined)
      // grpc-js names any other HTTP status, but reads a page that came with 200 as messages.
      onEnd(
        failure(
          isGrpc || status.details.startsWith(notGrpc) ? status : { ...status, details: `${notGrpc}200` }
        )
      )
    }
  })
  call.sendMessageWithContext({}, request)
  call.halfClose()
  call.startRead()
  return {
    readNext: () => call.startRead(),
    cancel: Effect.sync(() => {
      if (isOpen) call.cancelWithStatus(Code.CANCELLED, "The caller has left")
    })
  }
}

export const callOnce = <A>(channel: ChannelInterface, exchange: Exchange<A>) =>
  Effect.callback<A, CallError>((resume) => {
    let response: Result.Result<A, CallError> | undefined
    const onMessage = (message: Buffer) => {
      if (response)
        return resume(Effect.andThen(call.cancel, badResponse(`${exchange.path} gave two results`)))
      response = exchange.read(message)
      call.readNext()
    }
    const call = start(channel, exchange, onMessage, (error) => {
      if (error) resume(Effect.fail(error))
      else resume(response ? Effect.fromResult(response) : badResponse(`${exchange.path} gave no result`))
    })
    return call.cancel
  })

/** Reading ahead lets a burst be taken in one pull. Past this, flow control holds up the peer. */
const readAheadBytes = 2 ** 16

/** Pulls the responses, for as long as the scope lasts. */
export const callStreaming = Effect.fnUntraced(function* <A>(
  channel: ChannelInterface,
  exchange: Exchange<A>
) {
  const arrived = Latch.makeUnsafe()
  let waiting: Array<A> = []
  let waitingBytes = 0
  let end: Pull.Pull<never, CallError> | undefined
  const onEnd = (error: CallError | undefined) => {
    end ??= error ? Effect.fail(error) : Cause.done()
    arrived.openUnsafe()
  }
  const onMessage = (message: Buffer) => {
    const item = exchange.read(message)
    if (Result.isFailure(item)) return onEnd(item.failure)
    waiting.push(item.success)
    waitingBytes += message.length
    if (waitingBytes < readAheadBytes) call.readNext()
    arrived.openUnsafe()
  }
  const call = start(channel, exchange, onMessage, onEnd)
  yield* Effect.addFinalizer(() => call.cancel)

  const pull: Pull.Pull<Arr.NonEmptyArray<A>, CallError> = Effect.suspend(() => {
    const taken = waiting
    if (!Arr.isArrayNonEmpty(taken)) {
      arrived.closeUnsafe()
      return end ?? Effect.andThen(arrived.await, pull)
    }
    const wasPaused = waitingBytes >= readAheadBytes
    waiting = []
    waitingBytes = 0
    if (wasPaused) call.readNext()
    return Effect.succeed(taken)
  })
  return pull
}, Effect.uninterruptible)
