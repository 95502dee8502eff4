/** Any number of authenticators as one. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import {
  anonymous,
  type Caller,
  expectedSubject,
  isSubject,
  type ServiceParameters
} from "../../domain/caller.ts"
import { type A2AError, Unauthenticated } from "../../domain/protocol/errors.ts"
import type { SecurityScheme } from "../../domain/protocol/index.ts"
import { type Authenticator, CredentialExpired } from "../../ports/authenticator.ts"

export interface SignIn {
  readonly required: boolean
  readonly schemes: Authenticator["schemes"]
  /** The schemes as the value of `WWW-Authenticate`. */
  readonly challenge: string
  readonly authenticate: (parameters: ServiceParameters) => Effect.Effect<Caller, A2AError>
}

/** Those that hold credentials anywhere, and those that these schemes name. */
export const credentialParameters = (schemes: Authenticator["schemes"]): ReadonlySet<string> =>
  new Set([
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-api-key",
    "sec-websocket-protocol",
    ...Object.values(schemes).flatMap((scheme) => scheme.apiKeySecurityScheme?.name.toLowerCase() ?? [])
  ])

const challengeOf = ({
  apiKeySecurityScheme: key,
  httpAuthSecurityScheme: http,
  ...other
}: SecurityScheme) => {
  if (key) return `ApiKey ${key.location}="${key.name}"`
  return other.mtlsSecurityScheme ? [] : `${http?.scheme ?? "Bearer"} realm="a2a"`
}

// The types say so too, but a custom authenticator may be plain JavaScript, or pass on a field that is missing.
const checked = (caller: Caller): Effect.Effect<Caller, A2AError> => {
  if (!isSubject(caller.subject)) {
    return Effect.fail(new Unauthenticated({ message: `The credential's subject: ${expectedSubject}` }))
  }
  const { tenants, expiresAt } = caller
  if (tenants !== "all" && !Array.isArray(tenants)) {
    return Effect.die(new Error('An authenticator gave a caller whose tenants are neither a list nor "all"'))
  }
  if (expiresAt === undefined) return Effect.succeed(caller)
  if (typeof expiresAt !== "number" || Number.isNaN(expiresAt)) {
    return Effect.die(new Error("An authenticator gave a caller whose expiresAt is not a number"))
  }
  return Effect.flatMap(Clock.currentTimeMillis, (now) =>
    now < expiresAt
      ? Effect.succeed(caller)
      : Effect.fail(new CredentialExpired({ message: "The credential has expired" }))
  )
}

export const makeSignIn = (authenticators: ReadonlyArray<Authenticator>): SignIn => {
  const schemes = Object.fromEntries(authenticators.flatMap((one) => Object.entries(one.schemes)))
  const challenge = [...new Set(Object.values(schemes).flatMap(challengeOf))].join(", ")
  const unknown = () =>
    new Unauthenticated({ message: `This agent needs a valid credential${challenge && `: ${challenge}`}` })

  const ask = (
    parameters: ServiceParameters,
    index = 0,
    refusal?: Unauthenticated
  ): Effect.Effect<Caller, A2AError> => {
    const authenticator = authenticators[index]
    if (authenticator === undefined) return Effect.fail(refusal ?? unknown())
    return Effect.matchEffect(authenticator.authenticate(parameters), {
      onSuccess: (caller) => (caller ? checked(caller) : ask(parameters, index + 1, refusal)),
      onFailure: (error) =>
        error._tag === "Unauthenticated" ? ask(parameters, index + 1, refusal ?? error) : Effect.fail(error)
    })
  }

  const required = authenticators.length > 0
  const asAnonymous = Effect.succeed(anonymous)
  return {
    required,
    schemes,
    challenge,
    authenticate: required ? (parameters) => Effect.suspend(() => ask(parameters)) : () => asAnonymous
  }
}
