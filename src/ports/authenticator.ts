/** How a caller signs in. The same authenticators serve every binding and both protocol versions. */
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Caller, ServiceParameters } from "../domain/caller.ts"
import { type A2AError, Unauthenticated } from "../domain/protocol/errors.ts"
import type { SecurityScheme } from "../domain/protocol/index.ts"
import type { InvalidSettings } from "./invalid-settings.ts"

/** The credential is genuine, but too old. That is no guess, so it is never throttled. */
export class CredentialExpired extends Unauthenticated {}

/** One way to tell who is calling. `Auth` has the built-in ones. */
export interface Authenticator {
  /** By name, for the card. The service parameters that they name can never be kept in the log. */
  readonly schemes: Readonly<Record<string, SecurityScheme>>
  /**
   * Gives `undefined` if there is no credential of its kind, and fails with `Unauthenticated` if there is a
   * wrong one; either way the next authenticator is asked. Any other failure ends the call.
   */
  readonly authenticate: (parameters: ServiceParameters) => Effect.Effect<Caller | undefined, A2AError>
}

/** Run once, as the engine starts. */
export type MakeAuthenticator = Effect.Effect<Authenticator, InvalidSettings, Scope.Scope>
