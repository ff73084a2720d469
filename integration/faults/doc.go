// Package faults kills, freezes and partitions real Lepus and Pulsar processes
// under load, and checks that no promise is broken. It needs Linux.
//
// Without flags it runs a short seeded mix and asserts safety alone.
// docs/fault-testing.md describes the flags.
package faults
