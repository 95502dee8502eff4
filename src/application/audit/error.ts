import * as Data from "effect/Data"

/** What was asked of a log cannot be done. The message says why. */
export class AuditError extends Data.TaggedError("AuditError")<{ readonly message: string }> {}

export const noSuchTask = (taskId: string) => new AuditError({ message: `There is no task ${taskId}` })
