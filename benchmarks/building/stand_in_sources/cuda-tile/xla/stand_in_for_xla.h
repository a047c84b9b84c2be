// The recipe's second source has to be on the include path.
