/** One call on a channel, as bytes. It is driven below grpc-js's `Client`, which adds layers that nothing here uses. */
import { type ChannelInterface, type Metadata, status as Code, type StatusObject } from "@grpc/grpc-js"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Pull from "effect/Pull"

export interface Outgoing {
  readonly path: string
  readonly metadata: Metadata
  readonly request: Buffer
}

/** How the status of an answer that is not gRPC begins. The HTTP status follows. */
export const notGrpc = "Received HTTP status code "

const start = (
  channel: ChannelInterface,
  { path, metadata, request }: Outgoing,
  onReceiveMessage: (message: Buffer) => void,
  onReceiveStatus: (status: StatusObject) => void
) => {
  const call = channel.createCall(path, Infinity, null, null, null)
  let isGrpc = true
  call.start(metadata, {
    onReceiveMetadata: (headers) => {
      isGrpc = String(headers.get("content-type")).startsWith("application/grpc")
    },
    onReceiveMessage,
    // grpc-js names any other HTTP status, but reads a page that came with 200 as messages.
    onReceiveStatus: (status) =>
      onReceiveStatus(
        isGrpc || status.details.startsWith(notGrpc) ? status : { ...status, details: `${notGrpc}200` }
      )
  })
  call.sendMessageWithContext({}, request)
  call.halfClose()
  call.startRead()
  return {
    read: () => call.startRead(),
    cancel: Effect.sync(() => call.cancelWithStatus(Code.CANCELLED, "The caller has left"))
  }
}

/** The response, or `undefined` if the peer said OK without one. */
export const callOnce = (channel: ChannelInterface, outgoing: Outgoing) =>
  Effect.callback<Buffer | undefined, StatusObject>((resume) => {
    let response: Buffer | undefined
    return start(
      channel,
      outgoing,
      (message) => (response = message),
      (status) => resume(status.code === Code.OK ? Effect.succeed(response) : Effect.fail(status))
    ).cancel
  })

/** Reading ahead lets a burst be taken in one pull. Past this, flow control holds up the peer. */
const readAheadBytes = 2 ** 16

/** Pulls the responses, for as long as the scope lasts. */
export const callStreaming = Effect.fnUntraced(function* (channel: ChannelInterface, outgoing: Outgoing) {
  const arrived = Latch.makeUnsafe()
  let waiting: Array<Buffer> = []
  let waitingBytes = 0
  let ended: StatusObject | undefined
  const onMessage = (message: Buffer) => {
    waiting.push(message)
    waitingBytes += message.length + 1
    if (waitingBytes < readAheadBytes) call.read()
    arrived.openUnsafe()
  }
  const call = start(channel, outgoing, onMessage, (status) => {
    ended = status
    arrived.openUnsafe()
  })
  yield* Effect.addFinalizer(() => (ended ? Effect.void : call.cancel))

  const pull: Pull.Pull<Arr.NonEmptyArray<Buffer>, StatusObject> = Effect.suspend(() => {
    const taken = waiting
    if (Arr.isArrayNonEmpty(taken)) {
      const wasPaused = waitingBytes >= readAheadBytes
      waiting = []
      waitingBytes = 0
      if (wasPaused) call.read()
      return Effect.succeed(taken)
    }
    if (ended) return ended.code === Code.OK ? Cause.done() : Effect.fail(ended)
    arrived.closeUnsafe()
    return Effect.andThen(arrived.await, pull)
  })
  return pull
}, Effect.uninterruptible)
