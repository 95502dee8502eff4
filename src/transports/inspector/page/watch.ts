/** Asking the server, and asking again while the page is live. */
import { byId, render } from "./dom.ts"

export type Answer<A> =
  | { readonly value: A }
  | { readonly value?: undefined; readonly status: number; readonly problem: string }

/** The page and its server are compiled against the same reports, so an answer is not checked again. */
interface ResponseOf<A> extends Response {
  json(): Promise<A>
}

export const ask = async <A>(url: string, signal?: AbortSignal): Promise<Answer<A>> => {
  try {
    const response: ResponseOf<A> = await fetch(url, { signal })
    if (!response.ok) return { status: response.status, problem: await response.text() }
    return { value: await response.json() }
  } catch {
    return { status: 0, problem: "The inspector does not answer. If it was restarted, open its new URL." }
  }
}

const live = byId("live", HTMLInputElement)
const problems = new Map<unknown, string | undefined>()

/** What was shown last stays, under a notice, until its source answers again. */
export const noteProblem = (source: unknown, problem: string | undefined) =>
  render(byId("trouble", HTMLElement), [...problems.set(source, problem).values()].find(Boolean))

/** A slow answer is asked for less often, so that a page takes a small share of its server. */
const pauseAfter = (millis: number) => Math.min(Math.max(1_000, 20 * millis), 10_000)

/** Keeps a view up with the answer at a URL, one request at a time. */
export class Watch<A> {
  readonly #show: (answer: Answer<A>) => void
  #url: string | undefined
  #asking: AbortController | undefined
  #timer: number | undefined

  constructor(show: (answer: Answer<A>) => void) {
    this.#show = show
    live.addEventListener("change", () => this.#refresh())
    document.addEventListener("visibilitychange", () => this.#refresh())
  }

  /** An answer that is on its way is shown first, so that a dragged slider moves the view. */
  follow(url: string): void {
    if (url === this.#url) return
    this.#url = url
    void this.#ask()
  }

  stop(): void {
    this.#asking?.abort()
    this.#asking = this.#url = undefined
  }

  #refresh(): void {
    if (live.checked && !document.hidden) void this.#ask()
  }

  async #ask(): Promise<void> {
    const url = this.#url
    if (url === undefined || this.#asking) return
    clearTimeout(this.#timer)
    const { signal } = (this.#asking = new AbortController())
    const started = performance.now()
    const answer = await ask<A>(url, signal)
    if (signal.aborted) return
    this.#asking = undefined
    this.#show(answer)
    if (url !== this.#url) return this.#ask()
    this.#timer = window.setTimeout(() => this.#refresh(), pauseAfter(performance.now() - started))
  }
}
