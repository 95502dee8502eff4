import * as Data from "effect/Data"

/** Ends a command with an exit code and, unless the command has said enough, one line on standard error. */
export class CommandFailure extends Data.TaggedError("CommandFailure")<{
  readonly message: string
  /** 1 unless given. */
  readonly exitCode?: number
}> {}
