import * as Effect from "effect/Effect"
import type { CardSigning } from "./sign.ts"

/** Loaded on use, so that a server that signs nothing starts without JOSE. */
export const loadCardSigner = (signing: CardSigning) =>
  Effect.flatMap(
    Effect.promise(() => import("./sign.ts")),
    ({ makeCardSigner }) => makeCardSigner(signing)
  )

/** Signs a card away from the server, for an agent's `signedCard`. */
export const signCard = <Card extends object>(card: Card, signing: CardSigning) =>
  Effect.flatMap(loadCardSigner(signing), ({ sign }) => sign(card))
