import * as Schema from "effect/Schema"

/** `Schema.Json` as a refinement: as a declaration it keeps every schema around it from being compiled. */
export const Json = Schema.Unknown.pipe(Schema.refine(Schema.is(Schema.Json), { expected: "JSON value" }))

export const JsonObject = Schema.Record(Schema.String, Json)
