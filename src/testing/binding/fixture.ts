/** The agent that the binding kit serves, and a bare transport to it: no retry or resumption hides what the server did. */
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type * as Latch from "effect/Latch"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import type { Interceptor } from "../../application/operations/interceptors.ts"
import type { ServiceParameters } from "../../domain/caller.ts"
import type { Limits } from "../../domain/limits.ts"
import type { Message, SendMessageRequest, Task } from "../../domain/protocol/index.ts"
import type { RequestOf, ResponseOf, StreamingName, UnaryName } from "../../domain/protocol/operations.ts"
import { foldFrames } from "../../domain/task/view.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import type { Turn } from "../../ports/agent/turn.ts"
import type { ClientTransport, StreamItem } from "../../ports/client-transport.ts"

export const extension = "urn:a2a-ledger:kit"

export const asAnn = { "x-api-key": `ann-${randomUUID()}` }
export const asBob = { "x-api-key": `bob-${randomUUID()}` }

/** Status messages, metadata, and artifacts that grow and are replaced. */
export const talk = (turn: Turn) =>
  Effect.all([
    turn.status("One", { metadata: { step: 1 } }),
    turn.artifact("notes", "A", { metadata: { a: 1 } }),
    turn.append("notes", "B", { metadata: { b: 2 } }),
    turn.artifact("answer", "draft"),
    turn.status("Two"),
    turn.artifact("answer", "C", { lastChunk: true })
  ])

/** Where the turn of a `hold` stops, and a `linger` before it is accepted. */
export interface Gate {
  readonly reached: Latch.Latch
  readonly passed: Latch.Latch
}

const stopAt = ({ reached, passed }: Gate) => Effect.andThen(reached.open, passed.await)

export const kitInterceptor = (gate: Gate): Interceptor => ({
  SendMessage: (request, call, next) =>
    Effect.andThen(
      request.message.parts[0]?.text === "linger" ? stopAt(gate) : Effect.void,
      next(request, call)
    )
})

/** The text of a message says what it does. Any other message is echoed. */
export const kitAgent = (gate: Gate): Agent => {
  const acts: Record<string, (turn: Turn) => Effect.Effect<unknown>> = {
    hold: (turn) =>
      Effect.all([
        turn.append("answer", "before "),
        gate.reached.open,
        gate.passed.await,
        turn.append("answer", "after")
      ]),
    ask: (turn) => Effect.andThen(turn.artifact("draft", "D"), turn.ask("Go on?")),
    fail: (turn) => turn.fail("Failed as asked", "transient"),
    throw: () => Effect.die(new Error("Thrown as asked")),
    reject: (turn) => turn.reject("No"),
    talk,
    whoami: ({ artifact, caller, tenant, extensions, metadata, acceptedOutputModes }) =>
      artifact("answer", [
        { data: { subject: caller.subject, tenant, extensions, metadata, acceptedOutputModes } }
      ])
  }
  const echo = (turn: Turn) => turn.artifact("answer", turn.message.parts)
  return {
    name: "Binding kit",
    description: "Acts as the checks ask",
    mayReply: true,
    pushNotifications: true,
    extensions: [{ uri: extension }],
    extendedCard: (card, { subject }) => ({ ...card, description: `For ${subject}` }),
    run: (turn) => {
      const text = turn.message.parts[0]?.text ?? ""
      if (text === "reply") return turn.reply("Hello")
      return Effect.andThen(turn.status(), ((Object.hasOwn(acts, text) && acts[text]) || echo)(turn))
    }
  }
}

type Configuration = SendMessageRequest["configuration"]

export const say = (
  text: string,
  details?: Partial<Message>,
  configuration?: Configuration
): SendMessageRequest => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...details },
  configuration
})

export class Fixture {
  readonly #transport: ClientTransport
  readonly #gate: Gate
  readonly #opened: Array<AsyncIterator<StreamItem>> = []

  constructor(transport: ClientTransport, gate: Gate) {
    this.#transport = transport
    this.#gate = gate
  }

  readonly call = <Name extends UnaryName>(
    operation: Name,
    request: RequestOf<Name>,
    serviceParameters: ServiceParameters = asAnn
  ): Promise<ResponseOf<Name>> =>
    Effect.runPromise(
      this.#transport.unary(operation, request, { serviceParameters: defined(serviceParameters) })
    )

  readonly send = async (...said: Parameters<typeof say>): Promise<Task> => {
    const { task } = await this.call("SendMessage", say(...said))
    assert.ok(task, "a send gave no task")
    return task
  }

  /** A stream that is read an item at a time. */
  readonly open = <Name extends StreamingName>(
    operation: Name,
    request: RequestOf<Name>,
    serviceParameters: ServiceParameters = asAnn
  ): AsyncIterator<StreamItem> => {
    const items = this.#transport.stream(operation, request, {
      serviceParameters: defined(serviceParameters)
    })
    const iterator = Stream.toAsyncIterable(items)[Symbol.asyncIterator]()
    this.#opened.push(iterator)
    return iterator
  }

  /** A whole stream. */
  readonly stream: <Name extends StreamingName>(
    operation: Name,
    request: RequestOf<Name>,
    serviceParameters?: ServiceParameters
  ) => Promise<Array<StreamItem>> = (...call) => remaining(this.open(...call))

  /** Waits until a `hold` or `linger` has stopped. */
  readonly holding = () => Effect.runPromise(this.#gate.reached.await)

  /** Lets them go on. */
  readonly release = () => void this.#gate.passed.openUnsafe()

  /** Drops the streams that are still open. */
  close(): void {
    for (const iterator of this.#opened) void iterator.return?.()
  }
}

const defined = (parameters: ServiceParameters) =>
  Object.fromEntries(
    Object.entries(parameters).filter((entry): entry is [string, string] => entry[1] !== undefined)
  )

export const next = async (items: AsyncIterator<StreamItem>): Promise<StreamItem> => {
  const item = await items.next()
  assert.ok(!item.done, "a stream ended early")
  return item.value
}

export const remaining = async (items: AsyncIterator<StreamItem>): Promise<Array<StreamItem>> => {
  const all: Array<StreamItem> = []
  for await (const item of { [Symbol.asyncIterator]: () => items }) all.push(item)
  return all
}

/** The task that a stream's items amount to. */
export const folded = (items: ReadonlyArray<StreamItem>): Task => {
  const task = foldFrames(items.map(({ response }) => response))
  assert.ok(task, "a stream named no task")
  return task
}

// Through JSON, so that neither a prototype nor an undefined member counts as a difference.
const plain = (value: unknown): unknown => JSON.parse(JSON.stringify([value]))

export const same = (actual: unknown, expected: unknown) => assert.deepEqual(plain(actual), plain(expected))

/** The tag of the error that a call fails with, or `ok`. */
export const outcomeOf = (call: Promise<unknown>): Promise<unknown> =>
  call.then(
    () => "ok",
    (error: unknown) => (Predicate.hasProperty(error, "_tag") ? error._tag : String(error))
  )

export interface BindingCheck {
  readonly name: string
  /** What holds if the check passes. */
  readonly promise: string
  /** Those of the server that it is run on, which is its own. */
  readonly limits?: Partial<Limits>
  /** It needs what 0.3 does not have. */
  readonly needsV1?: boolean
  readonly run: (fixture: Fixture) => Promise<void>
}
