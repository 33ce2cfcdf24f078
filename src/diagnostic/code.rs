//! The stable codes of diagnostics.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        if self == Severity::Error { "error" } else { "warning" }
    }
}

macro_rules! codes {
    ($($severity:ident { $($variant:ident = $name:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Code {
            $($($variant,)*)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$($(Code::$variant,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Code::$variant => $name,)*)*
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    $($(Code::$variant)|* => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    Error {
        Syntax = "syntax",
        Unsupported = "unsupported",
        Limit = "limit",
        UnboundVariable = "unbound-variable",
        ArityMismatch = "arity-mismatch",
        TypeMismatch = "type-mismatch",
        KindConflict = "kind-conflict",
        UnknownName = "unknown-name",
        BadWindow = "bad-window",
        BadHead = "bad-head",
        StateLookAhead = "state-look-ahead",
        RecursiveAggregate = "recursive-aggregate",
        NotMonotone = "not-monotone",
        NeedsClock = "needs-clock",
        EndlessWindow = "endless-window",
        NotConjunctive = "not-conjunctive",
        NotInflationary = "not-inflationary",
        NotMessagePositive = "not-message-positive",
        NotStatic = "not-static",
        NotMessageBounded = "not-message-bounded",
        NotRecursionFree = "not-recursion-free",
    }
    Warning {
        UndefinedRelation = "undefined-relation",
        UnusedRelation = "unused-relation",
        SingleUseVariable = "single-use-variable",
        ForgottenInWindow = "forgotten-in-window",
        WindowWithoutEffect = "window-without-effect",
        SumOverSet = "sum-over-set",
        SameValueThroughout = "same-value-throughout",
        EndlessLookAhead = "endless-look-ahead",
        IntegerDivision = "integer-division",
        TextAgainstNumber = "text-against-number",
        OrderAgainstName = "order-against-name",
        ClockOffZone = "clock-off-zone",
        LowerCaseVariable = "lower-case-variable",
        AggregateAsTerm = "aggregate-as-term",
        NotAChoice = "not-a-choice",
        PoolBeforeCondition = "pool-before-condition",
        Ignored = "ignored",
        UnreadMessage = "unread-message",
    }
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.name() == name)
    }
}
