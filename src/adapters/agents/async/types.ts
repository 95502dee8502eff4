/** An agent and its turn for code that does not use Effect. Each member means what it does on `Turn`. */
import type * as Effect from "effect/Effect"
import type { Content } from "../../../domain/protocol/content.ts"
import type { Part, SendMessageRequest, SendMessageResponse, Task } from "../../../domain/protocol/index.ts"
import type { AgentDescription, CanceledTask } from "../../../ports/agent/agent.ts"
import type { TaskEvent } from "../../../ports/client-transport.ts"
import type { RemoteAgent } from "../../../ports/agent/delegation.ts"
import type { ArtifactOptions, Turn } from "../../../ports/agent/turn.ts"

type Emission = "artifact" | "append" | "status" | "awaitingAuth"
type Ending = "ask" | "askForAuth" | "reply" | "complete" | "reject" | "fail" | "cancel"
type Bespoke = "referencedTasks" | "earlierTasks" | "step" | "stream" | "delegate"

type Promised<Action> = Action extends (...args: infer Args) => Effect.Effect<infer A>
  ? (...args: Args) => Promise<A>
  : never

export type Chunks = AsyncIterable<string | Part> | Iterable<string | Part>

export interface AsyncDelegation {
  readonly taskId: string | undefined
  readonly events: AsyncIterable<TaskEvent>
  result(): Promise<SendMessageResponse>
}

/** An action that ends the turn rejects with the signal's reason, so that nothing after it runs. */
export type AsyncTurn = Omit<Turn, Emission | Ending | Bespoke> & {
  readonly [Name in Emission | Ending]: Promised<Turn[Name]>
} & {
  /** Aborted when the turn is over: ended, canceled, out of time or handed to another node. */
  readonly signal: AbortSignal
  referencedTasks(): Promise<ReadonlyArray<Task>>
  earlierTasks(limit?: number): Promise<ReadonlyArray<Task>>
  step<A>(name: string, work: () => A | PromiseLike<A>): Promise<A>
  /** Give a function, and nothing is started when the step is recorded already. */
  stream(
    name: string,
    chunks: Chunks | (() => Chunks | PromiseLike<Chunks>),
    options?: ArtifactOptions
  ): Promise<void>
  delegate(
    key: string,
    client: { readonly effect: RemoteAgent },
    message: SendMessageRequest | Content
  ): Promise<AsyncDelegation>
  /** Runs an effect as a part of this turn. */
  run<A, E>(effect: Effect.Effect<A, E>): Promise<A>
}

type Answer = Content | AsyncIterable<string | Part, unknown> | null | void

export interface AsyncAgent extends AgentDescription {
  /** What it returns, or yields a chunk at a time, becomes the artifact `answer`. */
  readonly run: (turn: AsyncTurn) => Answer | PromiseLike<Answer>
  readonly onCancel?: (
    canceled: Omit<CanceledTask, "steps"> & {
      readonly steps: () => Promise<Effect.Success<CanceledTask["steps"]>>
    }
  ) => unknown
}
