/** The built-in ways to sign in, for the engine's `auth` option. */
import * as Effect from "effect/Effect"
import type { Caller, ServiceParameters } from "../../domain/caller.ts"
import type { Authenticator, MakeAuthenticator } from "../../ports/authenticator.ts"
import { type HookResult, runHook } from "../../ports/hook.ts"

export { type ApiKey, apiKeys } from "./api-keys.ts"
export { jwt, type JwtOptions } from "./jwt.ts"

/**
 * Signs callers in with a function of your own, which gives `undefined` for a caller that it does not know.
 * `schemes` tells clients what to send: a bearer token, unless given.
 */
export const custom = (
  identify: (parameters: ServiceParameters) => HookResult<Caller | undefined>,
  schemes: Authenticator["schemes"] = { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } }
): MakeAuthenticator =>
  Effect.succeed({ schemes, authenticate: (parameters) => runHook(() => identify(parameters)) })
