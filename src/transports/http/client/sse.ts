/** Splits text into server-sent events. Effect's parser steps through each character, at several times the cost. */

export interface ServerEvent {
  readonly name: string | undefined
  /** The event's own: the standard lets an event inherit the last id, but that is not its position. */
  readonly id: string | undefined
  readonly data: string
}

const valueIn = (text: string, start: number, end: number) =>
  text.slice(text[start] === " " ? start + 1 : start, end)

export class SseParser {
  #unfinished = ""
  /** What the next piece may start with that is not content: a byte order mark, or the rest of a CRLF. */
  #skipped: string | undefined = "\uFEFF"
  #name: string | undefined
  #id: string | undefined
  #data: string | undefined

  /** The length of what it holds of an event that has not ended. */
  get held() {
    return this.#unfinished.length + (this.#data?.length ?? 0)
  }

  /** The events that this piece ends. */
  feed(piece: string) {
    const events: Array<ServerEvent> = []
    let start = piece[0] === this.#skipped ? 1 : 0
    this.#skipped = piece.endsWith("\r") ? "\n" : undefined
    const text = piece.includes("\r") ? piece.replace(/\r\n?/g, "\n") : piece
    for (let end = text.indexOf("\n", start); end >= 0; end = text.indexOf("\n", start)) {
      if (this.#unfinished !== "") {
        const line = this.#unfinished + text.slice(start, end)
        this.#unfinished = ""
        this.#takeField(line, 0, line.length)
      } else if (start === end) this.#endEvent(events)
      else this.#takeField(text, start, end)
      start = end + 1
    }
    this.#unfinished += text.slice(start)
    return events
  }

  /** The line is read where it lies, so that only its value becomes a string. */
  #takeField(text: string, start: number, end: number) {
    if (text.startsWith("data:", start)) {
      const value = valueIn(text, start + "data:".length, end)
      this.#data = this.#data === undefined ? value : `${this.#data}\n${value}`
    } else if (text.startsWith("id:", start)) this.#id = valueIn(text, start + "id:".length, end) || undefined
    else if (text.startsWith("event:", start)) this.#name = valueIn(text, start + "event:".length, end)
  }

  #endEvent(events: Array<ServerEvent>) {
    if (this.#data) events.push({ name: this.#name, id: this.#id, data: this.#data })
    this.#name = this.#id = this.#data = undefined
  }
}
