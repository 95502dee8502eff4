/** The wait that a `Retry-After` asks for, in seconds or as a date. `NaN` if it is neither. */
export const millisAsked = (header: string, now: number) =>
  /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now
