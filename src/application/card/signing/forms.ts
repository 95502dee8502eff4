/** The payloads that a card's signature may be over. The specification and the official SDKs each make their own. */
import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { decoder } from "../../../domain/protocol/decode.ts"
import { AgentCard } from "../../../domain/protocol/index.ts"
import { canonicalJson } from "../../../support/json.ts"
import { escapeUnit } from "../../../support/text.ts"

export interface SignedForm {
  readonly payload: string
  /** The card as far as a signature over this payload vouches for it. */
  readonly card: object
  /** An SDK's form, which leaves out some of what the specification signs. */
  readonly partial: boolean
}

/**
 * Marks our signatures over partial forms, which are there for the SDKs alone. We never accept one: else
 * whoever removed the other signatures could change what those forms leave out.
 */
export const partialHeader = "urn:a2a-ledger:partial"

const decodeCard = decoder(AgentCard, "card")

const without = (card: object, field: string) =>
  Object.fromEntries(Object.entries(card).filter(([name]) => name !== field))

const withoutEmpties = (value: unknown): unknown => {
  if (typeof value !== "object" || value === null) return value === "" ? undefined : (value ?? undefined)
  const kept = Object.entries(value)
    .map(([name, inner]) => [name, withoutEmpties(inner)] as const)
    .filter(([, inner]) => inner !== undefined)
  if (kept.length === 0) return undefined
  return Predicate.isObject(value) ? Object.fromEntries(kept) : kept.map(([, inner]) => inner)
}

const inAscii = (json: string) => json.replace(/[\u007f-\uffff]/g, escapeUnit)

/** Each distinct form, the one that covers most first. */
export const signedForms = (card: object): ReadonlyArray<SignedForm> => {
  const served = without(card, "signatures")
  // Decoding applies A2A 1.0 §8.4.1, and drops a hybrid card's 0.3 fields as a 1.0 verifier does.
  const specified = Result.getOrElse(decodeCard(served), () => served)
  const schemeless = without(specified, "securitySchemes")
  const pruned = canonicalJson(withoutEmpties(specified))
  return Arr.dedupeWith(
    [
      { payload: canonicalJson(served), card: served, partial: false },
      { payload: canonicalJson(specified), card: specified, partial: false },
      // The JavaScript SDK, given JSON.
      { payload: pruned, card: specified, partial: true },
      // The Python SDK.
      { payload: inAscii(pruned), card: specified, partial: true },
      // The JavaScript SDK, given a card that it has parsed: it parses it again, which loses the schemes.
      { payload: canonicalJson(withoutEmpties(schemeless)), card: schemeless, partial: true }
    ],
    (a, b) => a.payload === b.payload
  )
}
