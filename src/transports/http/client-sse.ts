/** Splits text into server-sent events. Effect's parser steps through each character, at several times the cost. */

export interface ServerEvent {
  readonly name: string | undefined
  /** The event's own: the standard lets an event inherit the last id, but that is not its position. */
  readonly id: string | undefined
  readonly data: string
}

export const sseParser = (onEvent: (event: ServerEvent) => void) => {
  let unfinished = ""
  /** What the next piece may start with that is not content: a byte order mark, or the rest of a CRLF. */
  let skipped: string | undefined = "\uFEFF"
  let name: string | undefined
  let id: string | undefined
  let data: string | undefined

  const takeLine = (line: string) => {
    if (line === "") {
      if (data) onEvent({ name, id, data })
      name = id = data = undefined
      return
    }
    const colon = line.indexOf(":")
    const field = line.slice(0, Math.max(colon, 0))
    const value = line.slice(colon + (line[colon + 1] === " " ? 2 : 1))
    if (field === "data") data = data === undefined ? value : `${data}\n${value}`
    else if (field === "id") id = value || undefined
    else if (field === "event") name = value
  }

  /** Returns the length of what it holds of an event that has not ended. */
  return (piece: string) => {
    let start = piece[0] === skipped ? 1 : 0
    skipped = piece.endsWith("\r") ? "\n" : undefined
    const text = piece.includes("\r") ? piece.replace(/\r\n?/g, "\n") : piece
    for (let end = text.indexOf("\n", start); end >= 0; end = text.indexOf("\n", start)) {
      takeLine(unfinished + text.slice(start, end))
      unfinished = ""
      start = end + 1
    }
    unfinished += text.slice(start)
    return unfinished.length + (data?.length ?? 0)
  }
}
