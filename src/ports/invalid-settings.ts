import * as Data from "effect/Data"

/** The engine does not start on settings that are unsafe or contradict each other. Never quotes a secret. */
export class InvalidSettings extends Data.TaggedError("InvalidSettings")<{ readonly message: string }> {}
