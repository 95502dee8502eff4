/** Who may call and what they are told, checked before the node touches its store. */
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type * as Scope from "effect/Scope"
import type { AgentDescription } from "../../ports/agent/agent.ts"
import type { MakeAuthenticator } from "../../ports/authenticator.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"
import type { Authorize } from "./authorize.ts"
import type { Interceptor } from "../operations/interceptors.ts"
import type { NodeOptions } from "../settings.ts"
import { credentialParameters, makeSignIn, type SignIn } from "./sign-in.ts"
import { type CardSigner, type CardSigning, makeCardSigner } from "../card/signing/sign.ts"
import { unservableSignedCard } from "../card/signing/signed-elsewhere.ts"

/** The engine's options for who may call, and what they may do. */
export interface SecurityOptions {
  /** How callers sign in; with several, any one will do. Without any, every caller is the same anonymous one. */
  readonly auth?: MakeAuthenticator | ReadonlyArray<MakeAuthenticator> | undefined
  /**
   * Treats all anonymous callers as one user, who may list every task and go on with any context. Off unless given,
   * since even on loopback a proxy may be passing on anyone's calls.
   */
  readonly shareAnonymousTasks?: boolean | undefined
  /** Asked before each operation. `false` refuses it as `Forbidden`. */
  readonly authorize?: Authorize | undefined
  /** Run after the caller is signed in and authorised and the request is checked, the first outermost. */
  readonly interceptors?: ReadonlyArray<Interceptor> | undefined
  readonly cardSigning?: CardSigning | undefined
}

/** The options, checked and made ready. */
export interface Security {
  readonly signIn: SignIn
  readonly shareAnonymousTasks: boolean
  readonly authorize: Authorize | undefined
  readonly interceptors: ReadonlyArray<Interceptor>
  readonly signer: CardSigner | undefined
}

export const makeSecurity = Effect.fnUntraced(function* (
  agents: ReadonlyArray<AgentDescription>,
  options: SecurityOptions & Pick<NodeOptions, "keepServiceParameters">
): Effect.fn.Return<Security, InvalidSettings, Scope.Scope> {
  const { auth = [], authorize, interceptors = [], cardSigning, keepServiceParameters = [] } = options
  const authenticators = yield* Effect.all([auth].flat())
  const signIn = makeSignIn(authenticators)

  const [ambiguous] =
    authenticators
      .flatMap(({ schemes }) => Object.entries(schemes))
      .find(([name, scheme]) => !Equal.equals(scheme, signIn.schemes[name])) ?? []
  if (ambiguous !== undefined) {
    return yield* new InvalidSettings({
      message: `Two different security schemes are both named ${ambiguous}`
    })
  }

  const credentials = credentialParameters(signIn.schemes)
  const kept = keepServiceParameters.find((name) => credentials.has(name.toLowerCase()))
  if (kept !== undefined) {
    return yield* new InvalidSettings({
      message: `keepServiceParameters names ${kept}, which holds a credential and must stay out of the log`
    })
  }
  for (const agent of agents) {
    const unservable = unservableSignedCard(agent, signIn.schemes)
    if (unservable) return yield* unservable
  }
  const signer = cardSigning && (yield* makeCardSigner(cardSigning))

  return {
    signIn,
    authorize,
    interceptors,
    signer,
    shareAnonymousTasks: options.shareAnonymousTasks ?? false
  }
})
