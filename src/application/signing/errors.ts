import * as Data from "effect/Data"

/** The card is unsigned, was signed by a key that is not trusted, or was changed after it was signed. */
export class CardNotVerified extends Data.TaggedError("CardNotVerified")<{ readonly message: string }> {}
