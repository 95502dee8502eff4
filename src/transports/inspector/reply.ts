export interface Reply {
  readonly status: number
  readonly type: string
  readonly body: string | Uint8Array
  /** To be saved, and never shown. */
  readonly isDownload?: boolean
}

export const json = (value: unknown): Reply => ({
  status: 200,
  type: "application/json",
  body: JSON.stringify(value)
})

export const refusal = (status: number, message: string): Reply => ({
  status,
  type: "text/plain; charset=utf-8",
  body: `${message}\n`
})
