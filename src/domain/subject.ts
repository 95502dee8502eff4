import * as Schema from "effect/Schema"

/** The empty subject is the anonymous caller's. The rest is what a store's owner column can hold. */
export const isSubject = (subject: unknown): boolean =>
  typeof subject === "string" &&
  subject !== "" &&
  subject.length <= 255 &&
  subject.isWellFormed() &&
  !subject.includes("\0")

export const expectedSubject = "Expected 1 to 255 characters of well-formed text"

export const Subject = Schema.String.check(
  Schema.makeFilter((subject) => isSubject(subject) || expectedSubject)
)
