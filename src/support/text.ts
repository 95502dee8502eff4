/** Text for messages. */

/** What an error says, whatever was thrown. */
export const errorMessage = (thrown: unknown) => (thrown instanceof Error ? thrown.message : String(thrown))

export const clip = (text: string, length = 200) =>
  text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text

/** One UTF-16 unit as JSON would spell it. */
export const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Where a piece of at most `length` units that begins at `start` ends. It never parts a surrogate pair. */
export const endOfPiece = (text: string, start: number, length: number) => {
  const end = Math.min(start + length, text.length)
  return (text.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end
}

/** A URL as an error or a log may hold it: its query and user name may be secrets. */
export const withoutSecrets = (url: string) => url.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//")
