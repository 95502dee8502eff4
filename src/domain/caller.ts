import * as Schema from "effect/Schema"

/** Who is calling, as an authenticator established it. */
export interface Caller {
  /** Owns the tasks that it starts. Empty for an anonymous caller. */
  readonly subject: string
  /** The tenants that it may use; `""` is the default tenant. */
  readonly tenants: ReadonlyArray<string> | "all"
  /** Facts for the agent and for authorisation, such as roles. They enter the log, so never a credential. */
  readonly attributes?: Schema.JsonObject
}

export const anonymous: Caller = { subject: "", tenants: "all" }

/** What tasks, keys and claims are kept apart by. */
export const TaskScope = Schema.Struct({ agent: Schema.String, tenant: Schema.String, owner: Schema.String })
export type TaskScope = typeof TaskScope.Type

export const sameScope = (a: TaskScope, b: TaskScope) =>
  a.owner === b.owner && a.tenant === b.tenant && a.agent === b.agent

/** W3C Trace Context. */
export const TraceContext = Schema.Struct({
  traceparent: Schema.String,
  tracestate: Schema.optionalKey(Schema.String)
})
export type TraceContext = typeof TraceContext.Type

/** Headers or their like on other bindings, by lower-case name. */
export type ServiceParameters = Readonly<Record<string, string | undefined>>

export type ProtocolVersion = "1.0" | "0.3"
