/** For `setTimeout`, which fires at once when given more than 24 days. */
export const timerMillis = (millis: number) => Math.min(millis, 2 ** 31 - 1)
