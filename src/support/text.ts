/** Text for messages. */

/** What an error says, whatever was thrown. */
export const errorMessage = (thrown: unknown) => (thrown instanceof Error ? thrown.message : String(thrown))

export const clip = (text: string, length = 200) =>
  text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text

/** One UTF-16 unit as JSON would spell it. */
export const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`
