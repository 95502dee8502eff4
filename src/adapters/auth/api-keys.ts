import { hash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type Caller, Subject } from "../../domain/caller.ts"
import { decoder } from "../../domain/protocol/decode.ts"
import { Unauthenticated } from "../../domain/protocol/errors.ts"
import type { MakeAuthenticator } from "../../ports/authenticator.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"

// Every message here is ours, so that none can quote a key.
const expectedKey = { message: "Expected printable ASCII text, with no space at either end" }

const ApiKey = Schema.Struct({
  key: Schema.String.annotate(expectedKey).check(Schema.isPattern(/^[!-~](?:[ -~]*[!-~])?$/, expectedKey)),
  subject: Subject,
  /** The default tenant, `""`, and no other, unless given. */
  tenants: Schema.optionalKey(
    Schema.Union([Schema.Array(Schema.String), Schema.Literal("all")]).annotate({
      message: 'Expected a list of tenants, or "all"'
    })
  ),
  attributes: Schema.optionalKey(Schema.JsonObject)
})
/** An API key, and the caller that it signs in. */
export type ApiKey = typeof ApiKey.Type

const decodeKey = decoder(ApiKey)

// Looked up by digest, so that the time taken says nothing of how near a guess came.
const digestOf = (key: string) => hash("sha256", key, "base64")

/** The callers of a list of keys, by each key's digest, or what is wrong with the list. */
const callersOf = (entries: unknown): Map<string, Caller> | string => {
  if (!Array.isArray(entries) || entries.length === 0) {
    return 'Expected a list such as [{ "key": "...", "subject": "alice" }]'
  }
  const callers = new Map<string, Caller>()
  for (const [index, entry] of entries.entries()) {
    const at = `entry ${index + 1}`
    if (!Predicate.isObject(entry)) return `${at}: Expected an object with a key and a subject`
    // A misspelt `tenants` would quietly grant the default tenant instead.
    if (Object.keys(entry).some((name) => !Object.hasOwn(ApiKey.fields, name))) {
      return `${at}: Expected no fields but ${Object.keys(ApiKey.fields).join(", ")}`
    }
    const decoded = decodeKey(entry)
    if (Result.isFailure(decoded)) return `${at}: ${decoded.failure.message}`
    const { key, tenants = [""], ...caller } = decoded.success
    if (callers.has(digestOf(key))) return `${at}: key: An earlier entry has the same one`
    callers.set(digestOf(key), { ...caller, tenants })
  }
  return callers
}

/** `apiKeys` for a list that is not known to be one, such as a file's. `source` names it in errors. */
export const apiKeysFrom = (source: string, entries: unknown): MakeAuthenticator =>
  Effect.suspend(() => {
    const callers = callersOf(entries)
    if (typeof callers === "string")
      return Effect.fail(new InvalidSettings({ message: `${source}: ${callers}` }))
    return Effect.succeed({
      schemes: { apiKey: { apiKeySecurityScheme: { location: "header", name: "X-API-Key" } } },
      authenticate: ({ "x-api-key": key }) => {
        if (key === undefined) return Effect.undefined
        const caller = callers.get(digestOf(key))
        return caller
          ? Effect.succeed(caller)
          : Effect.fail(new Unauthenticated({ message: "The API key is not valid" }))
      }
    })
  })

/** Callers send their key as `X-API-Key`. Keys with the same subject are the same caller, so a key can be rotated. */
export const apiKeys = (keys: ReadonlyArray<ApiKey>): MakeAuthenticator => apiKeysFrom("API keys", keys)
