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
const noteProblem = (source: unknown, problem: string | undefined) => {
  const first = [...problems.set(source, problem).values()].find(Boolean)
  render(byId("trouble", HTMLElement), first)
  render(byId("liveness", HTMLElement), first ? "Stale" : "Live")
}

/** The question was wrong, as opposed to the server or its store being in trouble. */
export const isRefusal = <A>(answer: Answer<A>) => "status" in answer && [400, 404].includes(answer.status)

/** A request is never given up, since a long log takes long to read. */
const patienceMillis = 3_000

const unanswered = "The inspector or its store is slow to answer. What is shown may be out of date."

/** A slow answer is asked for less often, so that a page takes a small share of its server. */
const pauseAfter = (millis: number) => Math.min(Math.max(1_000, 20 * millis), 10_000)

/** Keeps a view up with the answer at a URL, one request at a time. */
export class Watch<A> {
  readonly #show: (answer: Answer<A>, url: string) => void
  #url: string | undefined
  #asking: AbortController | undefined
  #timer: number | undefined

  constructor(show: (answer: Answer<A>, url: string) => void) {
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
    clearTimeout(this.#timer)
    noteProblem(this, undefined)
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
    this.#timer = window.setTimeout(() => noteProblem(this, unanswered), patienceMillis)
    const answer = await ask<A>(url, signal)
    if (signal.aborted) return
    clearTimeout(this.#timer)
    this.#asking = undefined
    noteProblem(this, "problem" in answer && !isRefusal(answer) ? answer.problem : undefined)
    this.#show(answer, url)
    if (url !== this.#url) return this.#ask()
    const spent = "problem" in answer ? 0 : performance.now() - started
    this.#timer = window.setTimeout(() => this.#refresh(), pauseAfter(spent))
  }
}
